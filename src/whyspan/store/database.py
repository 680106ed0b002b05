"""In-memory DuckDB connections over Parquet files, and the SQL files that run on them."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any, cast

import orjson
import pyarrow as pa

from whyspan.store.durable import unique_name

# DuckDB is loaded with the first database, since some questions need none.
if TYPE_CHECKING:
    import duckdb

    Connection = duckdb.DuckDBPyConnection
else:
    Connection = Any
Row = dict[str, Any]

_PATTERN_CHARACTER = re.compile(r"[*?\[]")
_VIEW_HEAD = re.compile(r"^(CREATE VIEW \w+) AS\b", re.MULTILINE)
_parsed: dict[str, list["duckdb.Statement"]] = {}


def open_database(path: str = ":memory:") -> Connection:
    import duckdb

    connection = duckdb.connect(
        path,
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": os.path.join(tempfile.gettempdir(), f"whyspan-{unique_name()}"),
        },
    )
    connection.execute(sql_file("whyspan.store", "session"))
    return connection


def open_frugal_database() -> Connection:
    """For indexing, which runs beside a receiver. A second thread would double its memory."""
    connection = open_database()
    connection.execute(sql_file("whyspan.store", "frugal"))
    return connection


def open_on_first_use(opening: Callable[[], Connection]) -> Connection:
    """A stand-in for one thread, to be used in a `with` block. It is not for users, who may ask for its type."""
    return cast(Connection, _Unopened(opening))


class _Unopened:
    def __init__(self, opening: Callable[[], Connection]) -> None:
        self._opening = opening
        self._opened: Connection | None = None

    def __getattr__(self, name: str) -> Any:
        if self._opened is None:
            self._opened = self._opening()
        return getattr(self._opened, name)

    def __enter__(self) -> "_Unopened":
        return self

    def __exit__(self, *_: object) -> None:
        if self._opened is not None:
            self._opened.close()


@cache
def sql_file(package: str, name: str) -> str:
    return (resources.files(package) / "sql" / f"{name}.sql").read_text("utf-8")


def create_views(connection: Connection, script: str) -> None:
    """Run a script whose views are bound only when a query uses them. Most queries use few."""
    connection.execute(_deferred(script))


def define(connection: Connection, script: str) -> None:
    """`create_views` for a script that never varies. Parsing is most of the cost, so a process does it once."""
    if script not in _parsed:
        _parsed[script] = connection.extract_statements(_deferred(script))
    for statement in _parsed[script]:
        connection.execute(statement)


def _deferred(script: str) -> str:
    return _VIEW_HEAD.sub(r"\1 WITH (DEFER_BINDING) AS", script)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def parquet_scan(paths: Sequence[str]) -> str:
    """A table expression over exactly these files. A view cannot take them as a parameter."""
    return f"read_parquet([{', '.join(literal(exact_path(path)) for path in paths)}], hive_partitioning = false)"


def exact_path(path: str) -> str:
    """DuckDB would read some characters in a directory's name as a pattern."""
    return _PATTERN_CHARACTER.sub(r"[\g<0>]", path)


def create_table(connection: Connection, name: str, table: pa.Table) -> None:
    """Copies the rows in, so that the connection's cursors see them too."""
    connection.register("incoming", table)
    connection.execute(f"CREATE OR REPLACE TABLE {name} AS FROM incoming")
    connection.unregister("incoming")


def create_list(connection: Connection, name: str, column: str, values: Sequence[str]) -> None:
    connection.execute(
        sql_file("whyspan.store", "list").format(name=name, column=column), [orjson.dumps(values).decode()]
    )


def fetch_rows(connection: Connection, query: str, parameters: Row | None = None) -> list[Row]:
    cursor = connection.execute(query, parameters)
    columns = [column[0] for column in cursor.description]
    return [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]
