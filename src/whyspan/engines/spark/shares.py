"""Runs the rules that Spark's SQL cannot express. Each executor runs them as they are, on DuckDB, for a share.

A rule's query in sql/needs/ says which rows each share needs. A rule reports only on spans whose nodes it has, and
one share alone has those of a span. Other rows may come in excess, as they change nothing about that span.
"""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import rustworkx as rx
from pyspark.sql.pandas.types import from_arrow_schema

from whyspan.query.connect import connect
from whyspan.store.database import Connection, create_table, parquet_scan, sql_file

SHARED_RULES = ("chains", "cycles", "state")
SHARED_TABLES = ("nodes", "links", "crossings", "hints", "keys", "accesses")
_TEXTS = ("code", "trace_id", "span_id", "run_id", "session_id", "service", "message")
_FOUND = pa.schema([*((name, pa.string()) for name in _TEXTS), ("time_ns", pa.int64())])
_KNOTS = pa.schema([("trace", pa.int64()), ("knot", pa.int64())])


def knots(spark: Any) -> Any:
    """The traces that lead back to themselves through others, in groups. One executor sees all the links."""
    return spark.sql(_sql("trace_links")).repartition(1).mapInArrow(_find_knots, from_arrow_schema(_KNOTS))


def findings(spark: Any, local: Connection) -> Any:
    """Needs the views `_index` and `_knots`, and one for each of SHARED_TABLES."""
    needs = (f"SELECT '{rule}' AS rule, * FROM (\n{_sql(f'needs/{rule}')})" for rule in SHARED_RULES)
    shares = int(spark.conf.get("spark.sql.shuffle.partitions"))
    query = _sql("shares").format(needs=" UNION ALL ".join(needs), shares=shares, tables=", ".join(SHARED_TABLES))
    common = {name: local.table(name).to_arrow_table() for name in ("_settings", "_tombstones")}
    return spark.sql(query).repartition("share").mapInArrow(partial(judge, common), from_arrow_schema(_FOUND))


def judge(common: Mapping[str, pa.Table], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """`batches` hold whole shares. They go through a file, as they may not fit in memory."""
    if (first := next(batches := iter(batches), None)) is None:
        return
    with tempfile.TemporaryDirectory(prefix="whyspan-") as directory:
        with pq.ParquetWriter(path := f"{directory}/rows.parquet", first.schema) as writer:
            for batch in chain([first], batches):
                writer.write_batch(batch)
        (empty_store := Path(directory, "store")).mkdir()
        with connect(empty_store) as connection:
            connection.execute(sql_file("whyspan.store", "frugal"))
            for name, table in common.items():
                create_table(connection, name, table)
            traces = sql_file("whyspan.index", "index/traces").format(source="_nodes", condition="true")
            connection.execute(f"CREATE OR REPLACE VIEW _traces AS {traces}")
            for rule in SHARED_RULES:
                for name in SHARED_TABLES:
                    connection.execute(_sql("shared_table").format(table=name, rows=parquet_scan([path]), rule=rule))
                found = connection.sql(sql_file("whyspan.findings", f"rules/{rule}")).to_arrow_table()
                yield from found.select(_FOUND.names).cast(_FOUND).to_batches()


def _find_knots(links: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    graph: rx.PyDiGraph[None, None] = rx.PyDiGraph()
    places: dict[int, int] = {}
    for batch in links:
        ends = ([places.setdefault(trace, len(places)) for trace in column.to_pylist()] for column in batch.columns)
        graph.extend_from_edge_list(list(zip(*ends, strict=True)))
    traces = list(places)
    groups = (group for group in rx.strongly_connected_components(graph) if len(group) > 1)
    rows = [{"trace": traces[place], "knot": group[0]} for group in groups for place in group]
    yield pa.RecordBatch.from_pylist(rows, _KNOTS)


def _sql(name: str) -> str:
    return sql_file("whyspan.engines.spark", name)
