"""The driver's part. It sees the segments' names and the findings, and never a span."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, dataclass
from datetime import datetime
from functools import partial, reduce
from importlib import resources
from typing import Any, Unpack

from py4j.protocol import Py4JError  # type: ignore[import-not-found, import-untyped, unused-ignore]
from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_schema

from whyspan.checking.report import Coverage, CoverageGroup, Report, run_check
from whyspan.contract.errors import WhyspanError
from whyspan.contract.findings import CATALOGUE
from whyspan.contract.settings import store_location
from whyspan.engines.spark import executors, shares
from whyspan.engines.spark.executors import SEGMENTS
from whyspan.engines.spark.translation import Translator
from whyspan.findings.policy import nanoseconds
from whyspan.findings.views import findings_of
from whyspan.graph.tables import TABLES, to_arrow
from whyspan.index.indexer import scratch_directory
from whyspan.query.connect import Location, Options, connect
from whyspan.store.database import Connection, create_list, create_table, fetch_rows, sql_file
from whyspan.store.receipts import Receipts
from whyspan.store.segment_file import MERGED_SUFFIX, SUFFIX
from whyspan.store.segments import Store
from whyspan.store.tombstones import Tombstone, read_tombstones

PORTABLE_RULES = ("calls", "damage", "lifecycle", "missing_spans", "notes", "sessions")
"""Those that are translated. A test holds each of these to the same findings on both engines."""
_SMALL_TABLES = ("_tombstones", "_damaged", "_expected_sessions", "_proxy_hosts")
_MAX_TASKS = 10_000
# Without it, what is cached keeps hundreds of partitions however small it is, and every later stage pays for them.
_FIT_CACHED_PARTITIONS = "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning"
_CAUSE = re.compile(r"^(?:[\w.]+\.)?(\w+(?:Error|Exception): .+)$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class RuleNotRun:
    rule: str
    codes: list[str]

    def __str__(self) -> str:
        return f"{self.rule} ({', '.join(self.codes)})" if self.codes else self.rule


@dataclass(frozen=True, slots=True)
class SparkReport(Report):
    not_run: list[RuleNotRun]
    """The rules that were asked for and left out, such as your own."""


def check(
    store: Location | None = None,
    *,
    master: str = "local[*]",
    since: datetime | None = None,
    **options: Unpack[Options],
) -> SparkReport:
    """`whyspan.check` on Spark, with its `store`, `since` and `options` but for `files`.

    It uses the active Spark session, or else starts one on `master` and stops it again.

    >>> report = whyspan.integrations.spark.check("/mnt/traces", master="spark://head:7077")
    """
    if options.get("files"):
        raise WhyspanError("Spark reads a store, not trace files; run `whyspan import` first")
    source = Store(store_location(store)).verify()
    # An empty store holds the settings and the catalogue, and gives the findings their levels and their order.
    with connect(scratch_directory(), **options) as local, _session(master) as spark, ExitStack() as cleanup:
        segments, damaged = _snapshot(spark, source)
        create_list(local, "_damaged", "file", damaged)
        create_table(local, "_tombstones", to_arrow(Tombstone, list(map(astuple, read_tombstones(source)))))
        since_ns = nanoseconds(since) if since else 0
        translator = Translator([sql_file("whyspan.findings", "runs")], fetch_rows(local, "FROM _settings")[0])
        rules = [translator.translate(sql_file("whyspan.findings", f"rules/{name}")) for name in PORTABLE_RULES]
        coverage = translator.translate(sql_file("whyspan.checking", "coverage"), {"since_ns": since_ns})

        tables = [table for table in TABLES if f"_{table}" in translator.tables or table in shares.SHARED_TABLES]
        index = _index(spark, _location(source), segments, tables).persist(StorageLevel.DISK_ONLY)
        cleanup.callback(index.unpersist)
        views = {f"_{table}": index.where(index[table].isNotNull()).select(f"{table}.*") for table in tables}
        views |= {"_index": index} | {name: _small_table(spark, local, name) for name in _SMALL_TABLES}
        for name in (*views, *translator.views):
            view = views[name] if name in views else spark.sql(translator.views[name])
            # Most rules read the derived views, and Spark would work each out again for every one.
            (view if name in views else view.persist(StorageLevel.DISK_ONLY)).createOrReplaceTempView(name)
            cleanup.callback(spark.catalog.dropTempView, name)

        shares.knots(spark).createOrReplaceTempView("_knots")
        cleanup.callback(spark.catalog.dropTempView, "_knots")

        parts = [*map(spark.sql, rules), shares.findings(spark, local)]
        found = reduce(lambda all_, more: all_.unionByName(more, allowMissingColumns=True), parts)
        # A report of dropped spans gives other findings a new code, so what is ignored is known only afterwards.
        drops = views["_notes"].where(functions.col("code") == "dropped_from").toArrow()
        local.execute("DROP VIEW _notes")
        create_table(local, "_notes", drops)
        ignored = () if len(drops) else options.get("ignore", ())
        create_table(local, "_found", _wanted(found, since_ns, ignored).toArrow())
        local.execute("DROP VIEW findings")
        local.execute(f"CREATE VIEW findings AS {findings_of(['FROM _found'])}")
        groups = [CoverageGroup(**row.asDict()) for row in spark.sql(coverage).collect()]
        return SparkReport(
            run_check(local, since).findings,
            Coverage.of(groups),
            [
                *_rules_not_run(),
                *(RuleNotRun(os.fspath(path), []) for path in options.get("rules", ())),
                *([RuleNotRun("drift", ["topic_drift"])] if options.get("drift") else []),
            ],
        )


@contextmanager
def _session(master: str) -> Iterator[Any]:
    active = SparkSession.getActiveSession()
    try:
        with ExitStack() as cleanup:
            spark = active or cleanup.enter_context(_new_session(master))
            cleanup.callback(spark.conf.set, _FIT_CACHED_PARTITIONS, spark.conf.get(_FIT_CACHED_PARTITIONS))
            spark.conf.set(_FIT_CACHED_PARTITIONS, "true")
            yield spark
    except (PySparkException, Py4JError) as error:
        if "JAVA_GATEWAY_EXITED" in str(error):
            raise WhyspanError("Spark did not start; it needs Java 17 or later, and a valid master") from error
        causes = _CAUSE.findall(str(error))
        raise WhyspanError(f"Spark failed: {causes[-1] if causes else error}") from error


def _new_session(master: str) -> Any:
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    builder = SparkSession.builder.appName("whyspan check").config("spark.ui.showConsoleProgress", sys.stderr.isatty())
    if master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        builder = builder.config(map={"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"})
    return builder.master(master).getOrCreate()


def _location(store: Store) -> str:
    return store.location if store.location.startswith("s3://") else str(store.directory)


def _snapshot(spark: Any, store: Store) -> tuple[list[str], list[str]]:
    """The sound segments, and the damaged files. `Store.snapshot` would read every byte on this one machine."""
    names = [name for name in store.files.names(SEGMENTS) if name.endswith(SUFFIX)]
    replaces: dict[str, frozenset[str] | None] = {}
    replaced: set[str] = set()
    for merged in (True, False):
        if group := [name for name in names if name.endswith(MERGED_SUFFIX) == merged and name not in replaced]:
            tasks = spark.sparkContext.parallelize(group, _tasks(spark, group))
            replaces.update(
                zip(group, tasks.map(partial(executors.replaced_by, _location(store))).collect(), strict=True)
            )
            replaced.update(*filter(None, replaces.values()))
    current = sorted(replaces.keys() - replaced)
    damaged = [f"damaged/{name}" for name in store.files.names("damaged")]
    damaged += [f"{SEGMENTS}/{name}" for name in current if replaces[name] is None]
    receipts = Receipts(store.files)
    damaged += receipts.missing(receipts.segments().difference(names, replaced))
    return [name for name in current if replaces[name] is not None], damaged


def _tasks(spark: Any, segments: Sequence[str]) -> int:
    return max(1, min(len(segments), max(4 * spark.sparkContext.defaultParallelism, len(segments) // 8), _MAX_TASKS))


def _index(spark: Any, location: str, segments: Sequence[str], tables: Sequence[str]) -> Any:
    return (
        spark.createDataFrame([(name,) for name in segments], "name string")
        .repartition(_tasks(spark, segments))
        .mapInArrow(partial(executors.read_segments, location), from_arrow_schema(executors.SHUFFLED))
        .repartition("trace_id")
        .sortWithinPartitions("trace_id", "segment", "row")
        .mapInArrow(partial(executors.index_traces, tables), from_arrow_schema(executors.index_schema(tables)))
    )


def _small_table(spark: Any, local: Connection, name: str) -> Any:
    table = local.table(name).to_arrow_table()
    # Spark plans away the joins with a table that it knows to be empty.
    return (
        spark.createDataFrame(table)
        if len(table)
        else spark.createDataFrame([], from_arrow_schema(table.schema)).limit(0)
    )


def _wanted(found: Any, since_ns: int, ignored: Sequence[str]) -> Any:
    """Only to spare the driver: the embedded engine applies the same two filters."""
    undated = functions.coalesce(found.time_ns, functions.lit(0)) == 0
    return found.where((undated | (found.time_ns >= since_ns)) & ~found.code.isin(list(ignored)))


def _rules_not_run() -> Iterator[RuleNotRun]:
    for file in sorted((resources.files("whyspan.findings") / "sql" / "rules").iterdir(), key=lambda file: file.name):
        if (
            file.name.endswith(".sql")
            and (name := file.name.removesuffix(".sql")) not in PORTABLE_RULES + shares.SHARED_RULES
        ):
            query = file.read_text("utf-8")
            yield RuleNotRun(name, [code for code in CATALOGUE if f"'{code}'" in query])
