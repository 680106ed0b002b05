"""From what a user typed to the span that is meant."""

from whyspan.contract.errors import WhyspanError
from whyspan.otlp.span import SpanKey
from whyspan.store.database import Connection, fetch_rows, sql_file

_SPAN_ID_DIGITS = 16


def find_target(connection: Connection, given: str | None = None) -> SpanKey:
    """`given` is a span, trace or run id, a unique prefix of one, or `TRACE:SPAN`. None means the latest failure."""
    if given is None:
        return _latest_failure(connection, None)
    matches = _matches(connection, given.strip(), None)
    if not matches and ":" in given:
        trace, _, span = given.strip().partition(":")
        matches = _matches(connection, span, trace)
    if not matches:
        raise WhyspanError(f"no span, trace or run has the id {given!r}; `whyspan runs` lists the runs")
    if len(matches) > 1:
        choices = ", ".join(
            f"{m['trace_id']}:{m['span_id']}" if m["what"] == "span" else f"{m['what']} {m['id']}" for m in matches
        )
        raise WhyspanError(f"{given!r} is ambiguous; it could be {choices}")
    [match] = matches
    if match["what"] == "run":
        return _run_span(connection, match["id"])
    if match["what"] == "trace":
        return _latest_failure(connection, match["trace_id"])
    return SpanKey(match["trace_id"], match["span_id"])


def _matches(connection: Connection, prefix: str, trace: str | None) -> list[dict[str, str]]:
    if len(prefix) == _SPAN_ID_DIGITS and trace is None:
        rows = fetch_rows(connection, sql_file("whyspan.analysis", "exact_span"), {"id": prefix.lower()})
        if len(rows) == 1:
            return rows
    rows = fetch_rows(connection, sql_file("whyspan.analysis", "resolve"), {"id": prefix, "trace": trace})
    exact = [row for row in rows if row["id"] in (prefix, prefix.lower())]
    return [row for row in exact if row["what"] == exact[0]["what"]] or rows


def _run_span(connection: Connection, run_id: str) -> SpanKey:
    rows = fetch_rows(connection, sql_file("whyspan.analysis", "run_attempts"), {"run_id": run_id})
    if len(rows) != 1:  # Only then must the run's state be worked out, which reads every run.
        rows = fetch_rows(connection, sql_file("whyspan.analysis", "run_span"), {"run_id": run_id})
    return SpanKey(**rows[0])


def _latest_failure(connection: Connection, trace_id: str | None) -> SpanKey:
    connection.execute(sql_file("whyspan.analysis", "hold_attempts"))
    rows = fetch_rows(connection, sql_file("whyspan.analysis", "latest_failure"), {"trace": trace_id})
    if not rows:
        raise WhyspanError("there are no spans to explain yet")
    return SpanKey(**rows[0])
