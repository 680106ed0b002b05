"""Removes a user's, a session's or a trace's data from every file of a store."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import orjson

from whyspan.contract.errors import WhyspanError
from whyspan.contract.settings import store_location
from whyspan.dialects.identity import NAMES
from whyspan.index.indexer import refresh_index
from whyspan.index.purging import pending_purge, request_purge
from whyspan.index.sharing import publishing_turn
from whyspan.maintenance.tasks import remove_doomed, renew_tombstones
from whyspan.query.connect import Location, open_snapshot
from whyspan.redaction.placeholders import REDACTED
from whyspan.redaction.spans import redact_attributes
from whyspan.store.compaction import maintenance_lock
from whyspan.store.database import Connection, create_list, fetch_rows, sql_file
from whyspan.store.receipts import MISSING, SEGMENTS
from whyspan.store.segments import Store

Kind = Literal["user", "session", "trace"]

# A file that is not finished in this time is taken for a crashed writer's. A live writer would get an error.
WRITER_SECONDS = 10.0
_TRACE_ID = re.compile("[0-9a-f]{32}")


@dataclass(frozen=True, slots=True)
class ForgottenTrace:
    trace_id: str
    name: str | None
    user_id: str | None
    session_id: str | None
    time: datetime | None
    spans: int
    log_records: int
    kept_spans: int
    """Those of other users or sessions, and those above them."""


@dataclass(frozen=True, slots=True)
class RelatedTrace:
    """It is kept, and may hold some of the same data."""

    trace_id: str
    reason: str
    """It `follows` from a removed span, `mentions` the id, or has an id that was `redacted` and may be this one."""


@dataclass(slots=True)
class Forgotten:
    spans: int
    log_records: int
    traces: list[ForgottenTrace]
    related: list[RelatedTrace]
    damaged: list[str] = field(default_factory=list)
    """Files that cannot be read, and so may still hold the data."""
    applied: bool = False


def forget(kind: Kind, ids: Sequence[str], store: Location | None = None, *, apply: bool = False) -> Forgotten:
    """What belongs to these users, sessions or traces. With `apply`, it is then in no file of the store."""
    ids = [_checked(kind, id) for id in ids]
    opened = Store(store_location(store)).verify()
    if not apply:
        with open_snapshot(opened.location, {}, findings=False).connection as connection:
            result = _choose(connection, kind, ids)
    else:
        with opened.writing(), maintenance_lock(opened):
            connection, segments = open_snapshot(opened.location, {}, findings=False)
            with connection:
                if (result := _choose(connection, kind, ids)).traces:
                    remove_doomed(opened, connection, segments)
            # Also when nothing was found: an interrupted call, or a prune, may have left it in replaced files.
            _erase_leftovers(opened)
        result.applied = True
    opened.snapshot()
    result.damaged = [name for name in opened.damaged if not name.endswith(MISSING)]
    return result


def _checked(kind: Kind, id: str) -> str:
    if kind == "trace" and not _TRACE_ID.fullmatch(id := id.strip().lower()):
        raise WhyspanError(f"{id!r} is not a whole trace id, which has 32 hex digits; `whyspan runs --json` has them")
    if not id.strip():
        raise WhyspanError(f"the id of the {kind} is empty")
    if REDACTED in id:
        raise WhyspanError(f"{REDACTED} may stand for any {kind}; name the traces with --trace")
    return id


def _choose(connection: Connection, kind: Kind, ids: Sequence[str]) -> Forgotten:
    """Fills the table `doomed`."""

    def sql(name: str) -> str:
        return sql_file("whyspan.maintenance", name).format(owner=f"{kind}_id")

    connection.execute(sql("removal"))
    create_list(connection, "doomed" if kind == "trace" else "asked", "key", ids)
    if kind != "trace":
        connection.execute(sql("stated"))
        sessions = ["gen_ai.conversation.id", *NAMES["session_id"]]
        connection.execute(sql("owned"), {"user_paths": _paths(NAMES["user_id"]), "session_paths": _paths(sessions)})
    connection.execute(sql("feedback_on_doomed"))
    traces = [ForgottenTrace(**row) for row in fetch_rows(connection, sql("doomed_traces"))]
    spellings = "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", orjson.dumps(id).decode()[1:-1]) for id in ids)
    doubts = {"quoted": rf'"(?:{spellings})\\*"', "redacted": any(_is_redacted(kind, id) for id in ids)}
    return Forgotten(
        sum(trace.spans for trace in traces),
        sum(trace.log_records for trace in traces),
        traces,
        [RelatedTrace(**row) for row in fetch_rows(connection, sql("related"), doubts)],
    )


def _is_redacted(kind: Kind, id: str) -> bool:
    """Then it cannot be looked up: a placeholder's tag comes from a key that only its process had."""
    stated = dict.fromkeys(NAMES.get(f"{kind}_id", ()), id)
    return redact_attributes(stated) != stated


def _paths(attributes: Sequence[str]) -> list[str]:
    return [f"/attributes/{name}" for name in attributes]


def _erase_leftovers(store: Store) -> None:
    # Opening waits for any process that is still indexing the replaced files.
    with open_snapshot(store.location, {}, findings=False).connection as connection:
        connection.execute(sql_file("whyspan.maintenance", "removal"))
        renew_tombstones(store, connection)  # An earlier one may name a session or a run that is now gone.
    store.sweep(-math.inf)  # Not 0, since another machine's clock may be ahead.
    store.files.delete_abandoned(SEGMENTS, WRITER_SECONDS, wait=True)
    # Last, so that nothing can be derived again from the replaced files.
    with publishing_turn(store, grace=0, wait=True):
        request_purge(store)
        refresh_index(store)
    if pending_purge(store):
        raise WhyspanError(f"the spans are gone, but {store.directory / 'index'} could not be cleared; delete it")
