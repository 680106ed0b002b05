"""Figures beside their targets, as a Markdown table. A row appears if all that it needs was measured."""

from collections.abc import Callable, Iterator
from typing import Any

Figures = dict[str, Any]
Row = tuple[str, str, str, bool | None]

# "Flat" allows for an allocator's noise.
FLAT = 1.15
# A smaller store cannot show that a target for this size is met.
LARGE_SPANS = 10_000_000
_QUESTIONS = {
    "causes": ("`causes()`, on an open connection", 0.3),
    "why": ("`whyspan.why(span)`, warm process", 0.3),
    "why_by_run": ("`whyspan.why(run)`, warm process", 0.3),
    "why_command": ("`whyspan why SPAN`", 1.5),
    "why_latest_command": ("`whyspan why`, which first finds the latest failure", None),
    "connect": ("`whyspan.connect()`", None),
    "check_command": ("`whyspan check`", 3.0),
}


def table(figures: Figures) -> str:
    sections: tuple[Callable[[Figures], Iterator[Row]], ...] = (_ingest, _footprint, _queries, _teams, _application)
    lines = ["| What | Measured | Target | |", "|---|---|---|---|"]
    for what, measured, target, met in (row for section in sections for row in section(figures)):
        lines.append(f"| {what} | {measured} | {target} | {'' if met is None else 'met' if met else '**missed**'} |")
    absent = [name for name in ("mlflow", "phoenix") if name in figures and not figures[name]]
    return "\n".join(lines + [f"\n{name} could not be installed" for name in absent])


def _ingest(figures: Figures) -> Iterator[Row]:
    for workload, part in (("steps", "ingest-small"), ("chats", "ingest-chats")):
        if not (own := figures.get(part)):
            continue
        rate = own["spans_per_cpu_second"]
        yield f"Ingest of {own['spans']:,} spans, {workload}", f"{rate:,.0f} spans a CPU-second", "", None
        for peer, name, factor in (("mlflow", "MLflow", 10), ("phoenix", "Phoenix", 80), ("parsing", "parsing", 0)):
            rounds = filter(None, map(figures.get, (peer, f"{peer}-again")))
            if theirs := [each[workload]["spans_per_cpu_second"] for each in rounds]:
                ratios = [f"{rate / other:.1f}" if factor else f"1/{other / rate:.0f}" for other in theirs]
                verdict = (f"{factor} times", rate >= factor * max(theirs)) if factor else ("", None)
                rates = " and ".join(f"{other:,.0f}" for other in theirs)
                yield f"... against {name}'s {rates}", " and ".join(ratios) + " times" * bool(factor), *verdict
    if (long := figures.get("ingest-long")) and (short := figures.get("ingest-chats")):
        cost, usual = long["cpu_ns_per_byte"], short["cpu_ns_per_byte"]
        measured = f"{cost:.0f} ns a byte; {usual:.0f} for chats"
        yield f"Ingest of {long['turns']}-turn histories", measured, "no more a byte", cost <= usual


def _footprint(figures: Figures) -> Iterator[Row]:
    for workload, part in (("steps", "ingest-small"), ("chats", "ingest-chats")):
        if own := figures.get(part):
            sent = own["bytes"] / own["spans"]
            measured = f"{own['disk_bytes']:.0f} bytes a span (index {own['index_bytes']:.0f}; sent {sent:,.0f})"
            yield f"Disk, {workload}", measured, "400", own["disk_bytes"] <= 400
    if own := figures.get("ingest-large"):
        rate = f"{own['spans_per_cpu_second']:,.0f} spans a CPU-second"
        yield f"Ingest of {own['spans']:,} spans, steps", rate, "", None
        quarters = [size for size in own["peak_mb_by_quarter"] if size]
        met = own["peak_mb"] < 600 and quarters[-1] <= FLAT * quarters[0]
        yield (
            "... the receiver's peak memory in each quarter",
            _megabytes(quarters),
            "flat, under 600 at 10M",
            _at_scale(figures, met),
        )
    for part, what in (("ingest-chats", "chats"), ("ingest-long", "long histories")):
        if own := figures.get(part):
            yield f"The receiver's peak memory, {what}", _megabytes([own["peak_mb"]]), "", None


def _queries(figures: Figures) -> Iterator[Row]:
    if not (small := figures.get("queries-small")):
        return
    large = figures.get("queries-large")
    for key, (what, limit) in _QUESTIONS.items():
        verdict = (f"{limit:g} s", small[key] < limit) if limit else ("", None)
        yield f"{what}, {figures['ingest-small']['spans']:,} spans", f"{small[key]:.3f} s", *verdict
        if large:
            factor, ratio = 12 if key == "check_command" else 2, large[key] / small[key]
            verdict = (f"{factor} times at 10M", _at_scale(figures, ratio <= factor)) if limit else ("", None)
            yield f"... {figures['ingest-large']['spans']:,} spans", f"{large[key]:.3f} s, {ratio:.1f} times", *verdict
    if large:
        yield (
            "... its peak memory",
            _megabytes([large["check_mb"]]),
            "4,000 at 10M",
            _at_scale(figures, large["check_mb"] <= 4000),
        )


def _teams(figures: Figures) -> Iterator[Row]:
    if own := figures.get("queries-teams"):
        store = f"{own['spans']:,} spans with {own['accesses']:,} reads and writes and {own['messages']:,} messages"
        yield f"Teams: {store}", "", "", None
        for key in ("causes", "why", "why_command", "check_command"):
            what, limit = _QUESTIONS[key]
            yield f"... {what}", f"{own[key]:.3f} s", f"{limit:g} s", own[key] < limit


def _application(figures: Figures) -> Iterator[Row]:
    if cost := figures.get("spans"):
        ratio = cost["processor"] / cost["bare"]
        measured = f"{cost['processor']:.1f} µs against {cost['bare']:.1f}: {ratio:.2f} times"
        yield "A span with the processor, and without", measured, "1.3 times", ratio <= 1.3
        own, stock = cost["store_exporter"], cost["otlp_exporter"]
        what = "Processor and `StoreExporter`, and the stock OTLP exporter"
        yield what, f"{own:.0f} µs against {stock:.0f}", "less", own < stock
    if runs := figures.get("runs"):
        sizes = runs["mb_by_fifth"]
        what = f"Memory after each fifth of {runs['runs']:,} runs"
        yield what, _megabytes(sizes), "flat", sizes[-1] <= FLAT * sizes[0]
    if start := figures.get("start"):
        yield "`import whyspan`, after the SDK", f"{start['import'] * 1e3:.1f} ms", "30 ms", start["import"] < 0.03
        yield "... and loading the processor and `run`", f"{start['import_and_use'] * 1e3:.0f} ms", "", None
        yield "`whyspan --help`", f"{start['help']:.2f} s", "0.3 s", start["help"] < 0.3


def _at_scale(figures: Figures, met: bool) -> bool | None:
    return None if met and figures["ingest-large"]["spans"] < LARGE_SPANS else met


def _megabytes(sizes: list[float]) -> str:
    return ", ".join(f"{size:,.0f}" for size in sizes) + " MB"
