"""Opens a store, or trace files, for SQL."""

import os
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import TypedDict, Unpack, cast

import orjson

from whyspan.contract.settings import store_location
from whyspan.findings.policy import Policy
from whyspan.index.indexer import scratch_directory
from whyspan.index.views import Snapshot, open_graph, open_graph_lazily
from whyspan.store.database import Connection, define, sql_file
from whyspan.store.segments import Store

Location = str | os.PathLike[str]


class Source(TypedDict, total=False):
    """The files to read in place of a store, and the fields of `Policy` that set deadlines."""

    files: Sequence[Location]
    as_of: datetime | None
    final: bool
    timeout: float
    grace: float


class Options(Source, total=False):
    """With the fields of `Policy` that shape findings."""

    require_contract: bool
    expect_sessions: Sequence[str]
    proxy_hosts: Sequence[str]
    ignore: Sequence[str]
    sampled: bool
    drift: bool
    rules: Sequence[Location]


def connect(store: Location | None = None, **options: Unpack[Options]) -> Connection:
    """A DuckDB connection with whyspan's views and macros, over all that was stored before this call.

    `store` is a directory or a bucket's URL; by default `WHYSPAN_STORE`, else `.whyspan`.
    Every function that reads a store takes these `options`:

    - `files`: trace files to read in place of a store. They count as complete.
    - `final`: no more spans will arrive, so an open run or an absent span is not waited for.
    - `as_of`: the time at which deadlines are judged; by default now.
    - `timeout`: the seconds allowed to runs that state none.
    - `grace`: the seconds for which an absent span is waited for.

    `connect`, `check` and `compare` also take these, which shape the findings:

    - `require_contract`: every model and tool call must be in a run, in any service.
    - `expect_sessions`: session ids that must be present.
    - `proxy_hosts`: the hosts that model calls may go to.
    - `ignore`: the codes of findings to leave out.
    - `sampled`: whole traces were sampled away, so an absence between traces is only a warning.
    - `drift`: also look for `topic_drift`. Needs the drift extra.
    - `rules`: SQL files with rules of your own.

    >>> with whyspan.connect(final=True) as connection:
    ...     failed = connection.sql("SELECT tool, error FROM steps WHERE outcome = 'failed'").fetchall()
    """
    return open_snapshot(store, options).connection


def open_snapshot(store: Location | None, options: Source, *, findings: bool = True, content: bool = False) -> Snapshot:
    """With `content`, every derived edge is worked out now, and not when a query first needs it."""
    from whyspan.findings.views import create_findings_view

    location, settings, policy = _source(store, options)
    # Findings need all the content of the files, and one pass costs less than two.
    snapshot = open_graph(Store(location), content=content or bool(options.get("files") and findings))
    _create_run_views(snapshot.connection, policy)
    if findings:
        create_findings_view(snapshot.connection, policy)
        _create_problem_views(snapshot.connection, location, settings)
    return snapshot


def open_for_question(store: Location | None, options: Source) -> Connection:
    """Without findings, for a `with` block. Loading and opening DuckDB takes longer than most answers, so it waits."""
    location, _, policy = _source(store, options)
    return open_graph_lazily(Store(location), lambda connection: _create_run_views(connection, policy))


def _source(store: Location | None, options: Source) -> tuple[Location, Options, Policy]:
    """Files are put in a store of their own."""
    files = options.get("files")
    settings = {key: value for key, value in options.items() if key != "files"}
    settings |= {"final": True} if files else {}
    policy = Policy(**settings)  # type: ignore[arg-type]
    if files:
        # The decoders are slow to load, and a store needs none.
        from whyspan.formats.importing import import_files

        store = scratch_directory()
        import_files([files] if isinstance(files, str | os.PathLike) else files, store)
    return store_location(store), cast(Options, settings), policy


def _create_run_views(connection: Connection, policy: Policy) -> None:
    from whyspan.findings.views import create_run_views  # It loads DuckDB and rustworkx.

    create_run_views(connection, policy)


def _create_problem_views(connection: Connection, store: Location, options: Options) -> None:
    @cache
    def as_json() -> str:
        # Diagnosis is built on this module, and is slow to load. Only a query that reads these views waits for it.
        from whyspan.triage.problems import problems

        return orjson.dumps(problems(store, **options).problems).decode()

    connection.create_function("_problems_json", lambda: as_json(), [], "VARCHAR", side_effects=True)
    define(connection, sql_file("whyspan.query", "problems"))
