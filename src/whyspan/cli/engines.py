"""The options that send `check` and `why` to another engine."""

import logging
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from whyspan.cli.options import setting, stacked
from whyspan.contract.extras import needs_extra

if TYPE_CHECKING:
    from whyspan.checking.report import Report

logger = logging.getLogger("whyspan")

clickhouse_options = stacked(
    setting("--clickhouse", metavar="URL", help="Read the Collector's ClickHouse table instead of a store."),
    setting("--clickhouse-table", default="otel_traces", metavar="NAME", show_default=True, help="That table."),
    setting("--clickhouse-logs-table", metavar="NAME", help="Its table of log records.  [default: otel_logs, if any]"),
)
spark_options = stacked(
    setting("--engine", type=click.Choice(["duckdb", "spark"]), default="duckdb", help="What runs the rules."),
    setting(
        "--spark-master",
        default="local[*]",
        metavar="URL",
        show_default=True,
        help="Spark's master, such as spark://HOST:7077.",
    ),
)


def check(engine: str, spark_master: str, clickhouse: str | None, clickhouse_table: str, **options: Any) -> "Report":
    logs_table = options.pop("clickhouse_logs_table")
    if engine != "spark" and _typed("spark_master"):
        raise click.UsageError("--spark-master needs --engine spark")
    if url := _clickhouse_url(clickhouse, options):
        if engine == "spark":
            raise click.UsageError("--engine spark reads a store, and cannot be used with --clickhouse")
        from whyspan.integrations.clickhouse import check as check_table

        return check_table(url, clickhouse_table, logs_table=logs_table, **options)
    if engine == "spark":
        if options.pop("content"):
            raise click.UsageError("--content cannot be used with --engine spark")
        from whyspan.integrations.spark import check as check_on_spark

        report = check_on_spark(master=spark_master, **options)
        if report.not_run:
            logger.warning("rules that were not run on Spark: %s", "; ".join(map(str, report.not_run)))
        return report
    from whyspan.checking.check import check as check_store

    return check_store(**options)


def fetch_for_why(options: dict[str, Any]) -> list[str]:
    """Takes the ClickHouse options out, and points the rest at the traces fetched. Gives the answer's limitations."""
    table, logs_table = options.pop("clickhouse_table"), options.pop("clickhouse_logs_table")
    if not (url := _clickhouse_url(options.pop("clickhouse"), options)):
        return []
    with needs_extra("clickhouse"):
        from whyspan.engines.clickhouse.questions import fetch_around

    options["store"], limitations = fetch_around(url, options["id"], table, logs_table)
    return limitations


def _clickhouse_url(url: str | None, options: dict[str, Any]) -> str | None:
    """A source on the command line outranks one in the settings. If it is ClickHouse, the others leave `options`."""
    local = _typed("store") or _typed("files")
    if local and _typed("clickhouse"):
        raise click.UsageError("--clickhouse cannot be used with --store or --from")
    if local or not url:
        return None
    del options["store"], options["files"]
    return url


def _typed(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE
