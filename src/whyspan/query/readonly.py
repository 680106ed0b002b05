"""SQL from someone who may only read: one SELECT, limited in rows, that reaches no file outside the store."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import duckdb

from whyspan.contract.errors import WhyspanError
from whyspan.index.views import Snapshot
from whyspan.query.connect import Location, Options, open_snapshot
from whyspan.store.database import Connection, sql_file

ROW_LIMIT = 1000
MAX_QUERY_CHARACTERS = 100_000
_MAX_SPILL_BYTES = 4 * 10**9
# Other table functions open files, run SQL from a string, or change the logging and profiling of the database.
_HARMLESS_TABLE_FUNCTIONS = frozenset(
    {"range", "generate_series", "unnest", "repeat", "json_each", "json_tree", "pragma_table_info"}
    | {"duckdb_columns", "duckdb_functions", "duckdb_tables", "duckdb_types", "duckdb_views"}
)
_STRING_LITERAL = re.compile(r"'((?:[^']|'')*)'")
_ESCAPED_PATTERN_CHARACTER = re.compile(r"\[([*?\[])\]")


@dataclass(frozen=True, slots=True)
class QueryResult:
    columns: list[str]
    types: list[str]
    rows: list[tuple[Any, ...]]
    truncated: bool
    """The query has more rows than these."""


def open_readonly(store: Location | None, options: Options) -> Snapshot:
    """A snapshot for `run_select`. It can open only the store's own files, and its settings are locked."""
    snapshot = open_snapshot(store, options, content=True)
    connection = snapshot.connection
    directories = {os.path.dirname(path) for path in [*(s.path for s in snapshot.segments), *_view_files(connection)]}
    connection.execute("SET allowed_directories = ?", [sorted(directories)])
    # The store may be on the same disk.
    spill = min(_MAX_SPILL_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4)
    connection.execute(sql_file("whyspan.query", "lock_down").format(spill_bytes=spill))
    return snapshot


def run_select(connection: Connection, query: str, *, rows: int = ROW_LIMIT) -> QueryResult:
    """`connection` must come from `open_readonly`. The limits on time and memory are `Console`'s.

    Raises WhyspanError for a query that is refused or wrong.
    """
    if len(query) > MAX_QUERY_CHARACTERS:
        raise WhyspanError(f"the query is longer than {MAX_QUERY_CHARACTERS:,} characters")
    with connection.cursor() as cursor:
        try:
            cursor.execute(_single_select(cursor, query.removeprefix("\ufeff")))
            fetched = cursor.fetchmany(rows + 1)
        except duckdb.PermissionException:
            raise WhyspanError("a query here cannot open a file outside the store") from None
        except (duckdb.Error, UnicodeError, OverflowError, RecursionError) as error:
            raise WhyspanError(" ".join(str(error).partition("\n\n")[0].split())) from error
        described = cursor.description
        return QueryResult(
            [column[0] for column in described],
            [str(column[1]) for column in described],
            fetched[:rows],
            truncated=len(fetched) > rows,
        )


def _view_files(connection: Connection) -> Iterator[str]:
    """The index of a read-only store lies partly in a temporary directory, which only the views name."""
    for (definition,) in connection.execute("SELECT sql FROM duckdb_views() WHERE NOT internal").fetchall():
        for text in _STRING_LITERAL.findall(definition):
            if text.endswith(".parquet") and os.path.isabs(text):
                # DuckDB checks a path both as the pattern that a view has, and as the file that it matches.
                pattern = text.replace("''", "'")
                yield from (pattern, _ESCAPED_PATTERN_CHARACTER.sub(r"\1", pattern))


def _single_select(cursor: Connection, query: str) -> str:
    query.encode()  # DuckDB's own error for half a surrogate pair names no cause.
    [(serialized,)] = cursor.execute("SELECT json_serialize_sql(?::VARCHAR)", [query]).fetchall()
    parsed = json.loads(serialized)
    if parsed.get("error_type") == "parser":
        raise WhyspanError(f"Parser Error: {parsed['error_message']}")
    if not parsed["error"] and not parsed["statements"]:
        raise WhyspanError("the query is empty")
    nodes = list(_syntax_nodes(parsed))
    # A WITH clause can hold an INSERT, UPDATE, DELETE or COPY, and the statement still counts as a SELECT.
    writes = any(str(node.get("type")).endswith("_QUERY_NODE") for node in nodes)
    if parsed["error"] or len(parsed["statements"]) > 1 or writes:
        raise WhyspanError("only a single SELECT can run here")
    called = {node["function"]["function_name"].lower() for node in nodes if node.get("type") == "TABLE_FUNCTION"}
    if unknown := called - _HARMLESS_TABLE_FUNCTIONS:
        unknown -= {name for (name,) in cursor.execute(sql_file("whyspan.query", "own_macros")).fetchall()}
    if unknown:
        raise WhyspanError(f"the table function {min(unknown)}() is not available here")
    return query


def _syntax_nodes(tree: Any) -> Iterator[dict[str, Any]]:
    pending = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending += item.values()
        elif isinstance(item, list):
            pending += item
