"""From what a user typed to the span that is meant."""

from collections.abc import Iterator
from contextlib import suppress

from whyspan.contract.errors import WhyspanError
from whyspan.findings.surroundings import run_tables
from whyspan.formats import ids
from whyspan.index.finder import SPAN_ID_DIGITS
from whyspan.index.lookup import Lookup, narrowed, tuples
from whyspan.index.marks import mark_tables
from whyspan.index.scopes import phases_of_runs
from whyspan.index.stretches import TooWideError, newest
from whyspan.otlp.span import SpanKey
from whyspan.store.database import Connection, Row, fetch_rows, sql_file

_MOST_CHOICES = 4


def find_target(connection: Connection, given: str | None = None) -> SpanKey:
    """`given` is a span, trace or run id, a unique prefix of one, or `TRACE:SPAN`. None means the latest failure.

    The id that an imported span or trace had in its own tool serves too.
    """
    if given is None:
        return _latest_failure(connection)
    matches = next(filter(None, (_matches(connection, *reading) for reading in _readings(given.strip()))), [])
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
        return _key_of(_best_among(connection, {match["trace_id"]}, match["trace_id"]))
    return SpanKey(match["trace_id"], match["span_id"])


def _readings(given: str) -> Iterator[tuple[str, str | None, bool]]:
    """Each id that it may be, with its trace and whether it must be whole. A whole id comes before a prefix."""
    yield given, None, True
    yield from ((mapped, None, True) for mapped in ids.candidates(given))
    yield given, None, False
    trace, _, span = given.rpartition(":")
    for within in (trace, *ids.candidates(trace)) if trace else ():
        yield from ((mapped, within, True) for mapped in (*ids.candidates(span), span))
        yield span, within, False


def _matches(connection: Connection, prefix: str, trace: str | None, whole: bool) -> list[Row]:
    lookup = Lookup.of(connection)
    if whole:
        return _whole_matches(lookup, prefix, trace)
    # Only for what is no whole id must every trace and run be read.
    asked = {"id": prefix, "trace": trace, "most": _MOST_CHOICES}
    with narrowed(connection, {"nodes": lookup.files("nodes", lookup.parts_with_span(prefix.lower()))}) as cursor:
        return fetch_rows(cursor, sql_file("whyspan.query", "resolve"), asked)


def _whole_matches(lookup: Lookup, given: str, trace: str | None) -> list[Row]:
    """A trace's id comes before a span's, and that before a run's."""
    lower, within = given.lower(), (trace or "").lower()
    if lower.startswith(within) and lookup.of_traces("traces", [lower]):
        return [{"what": "trace", "id": lower, "trace_id": lower}]
    traces = lookup.traces_of([lower]).get(lower, []) if len(lower) == SPAN_ID_DIGITS else []
    if traces := sorted(each for each in traces if each.startswith(within)):
        return [{"what": "span", "trace_id": each, "span_id": lower} for each in traces[:_MOST_CHOICES]]
    return [{"what": "run", "id": given}] if trace is None and lookup.having("phases", "run_id", [given]) else []


def _run_span(connection: Connection, run_id: str) -> SpanKey:
    lookup = Lookup.of(connection)
    phases = lookup.having("phases", "run_id", [run_id]).select(["trace_id", "attempt_span_id"]).drop_null()
    if len(attempts := set(tuples(phases))) == 1:
        return SpanKey(*attempts.pop())
    with narrowed(connection, {"phases": phases_of_runs(lookup, [run_id])}) as cursor:
        return SpanKey(**fetch_rows(cursor, sql_file("whyspan.query", "run_span"), {"run_id": run_id})[0])


def _latest_failure(connection: Connection) -> SpanKey:
    with suppress(TooWideError):
        for since_ns, trace_ids in newest(Lookup.of(connection)):
            found = _best_among(connection, trace_ids)
            # No span of an older trace can come before this one.
            if found and found["is_failure"] and not found["recovered"] and found["time_ns"] >= since_ns:
                return _key_of(found)
    return _key_of(_best(connection))


def _best_among(connection: Connection, trace_ids: set[str], asked: str | None = None) -> Row | None:
    tables = run_tables(Lookup.of(connection), trace_ids) | mark_tables(connection, trace_ids)
    with narrowed(connection, tables) as cursor:
        return _best(cursor, asked)


def _best(connection: Connection, asked: str | None = None) -> Row | None:
    """`asked` is a trace that the user named."""
    connection.execute(sql_file("whyspan.query", "hold_attempts"))
    return next(iter(fetch_rows(connection, sql_file("whyspan.query", "latest_failure"), {"trace": asked})), None)


def _key_of(found: Row | None) -> SpanKey:
    if not found:
        raise WhyspanError("there are no spans to explain yet")
    return SpanKey(found["trace_id"], found["span_id"])
