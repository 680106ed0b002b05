"""Figures beside their targets, as a Markdown table. A row appears if all that it needs was measured."""

from collections.abc import Callable, Iterator
from typing import Any

Figures = dict[str, Any]
Row = tuple[str, str, str, bool | None]

# "Flat" allows for an allocator's noise.
FLAT = 1.15
# A smaller store cannot show that a target for this size is met.
LARGE_SPANS = 10_000_000
# A question's time in the large store, against the small one. Only a check of the whole store must read more.
GROWTH, GROWTH_OF_CHECK = 1.5, 12
_PEERS = {"mlflow": "MLflow", "phoenix": "Phoenix", "jaeger": "Jaeger"}
_WORKLOADS = {"steps": "ingest-small", "chats": "ingest-chats"}
# Times each peer's spans a CPU-second.
_UNTIL_QUERYABLE = {"steps": {"mlflow": 20, "phoenix": 80, "jaeger": 1}, "chats": {"mlflow": 15, "phoenix": 80}}
_UNTIL_EDGES = {"mlflow": 10, "phoenix": 80}
_DISK_BYTES = {"steps": 261, "chats": 400}
_RECEIVER_MB = 500
_PROCESSOR = 1.09
# A figure that is not named here appears under its key.
_QUESTIONS = {
    "causes": "`causes()`, on an open connection",
    "effects": "`effects()`, on an open connection",
    "console_causes": "`causes()`, in the console",
    "console_effects": "`effects()`, in the console",
    "connect": "`whyspan.connect()`",
    "why": "`whyspan.why(span)`, warm process",
    "why_by_run": "`whyspan.why(run)`, warm process",
    "why_latest": "`whyspan.why()`, warm process",
    "why_command": "`whyspan why SPAN`",
    "why_latest_command": "`whyspan why`, which first finds the latest failure",
    "check_since": "`whyspan.check(since=...)`, warm process",
    "check_since_command": "`whyspan check --since`",
    "check_command": "`whyspan check`",
    "list_runs": "The explorer's list of runs",
    "list_runs_with_states": "The explorer's list of runs, with their states",
    "list_sessions": "The explorer's list of sessions",
}
_SECONDS = {"causes": 0.3, "why": 0.3, "why_by_run": 0.3, "why_command": 0.66, "check_command": 3.0}


def table(figures: Figures) -> str:
    sections: tuple[Callable[[Figures], Iterator[Row]], ...]
    sections = (_ingest, _stages_alone, _growing, _footprint, _jaeger, _queries, _teams, _application)
    lines = ["| What | Measured | Target | |", "|---|---|---|---|"]
    for what, measured, target, met in (row for section in sections for row in section(figures)):
        lines.append(f"| {what} | {measured} | {target} | {'' if met is None else 'met' if met else '**missed**'} |")
    for peer, name in _PEERS.items():
        if reason := figures.get(peer, {}).get("absent"):
            lines.append(f"\n{name} could not be installed: {reason}")
    if any(part.startswith("ingest") for part in figures):
        lines.append("\nThe receiver ran with `--no-diagnose`. Its workers count towards the derived edges.")
    return "\n".join(lines)


def _ingest(figures: Figures) -> Iterator[Row]:
    for workload, part in _WORKLOADS.items():
        if not (own := figures.get(part)):
            continue
        for stage, reached, factors in _stages(own, _UNTIL_QUERYABLE[workload], _UNTIL_EDGES):
            rate = reached["spans_per_cpu_second"]
            yield f"Ingest of {own['spans']:,} spans, {workload}, {stage}", f"{rate:,.0f} spans a CPU-second", "", None
            for peer, name in _PEERS.items():
                if theirs := [each["spans_per_cpu_second"] for each in _rounds(figures, peer, workload)]:
                    ratios = " and ".join(f"{rate / other:.2f}" for other in theirs) + " times"
                    rates = " and ".join(f"{other:,.0f}" for other in theirs)
                    yield f"... against {name}'s {rates}", ratios, *_lead(rate / max(theirs), factors.get(peer))
            for parsed in (each["spans_per_cpu_second"] for each in _rounds(figures, "parsing", workload)):
                yield f"... against parsing's {parsed:,.0f}", f"1/{parsed / rate:.0f}", "", None
    if (long := figures.get("ingest-long")) and (short := figures.get("ingest-chats")):
        for stage, reached, usual in _stages(long, short, short["edges"]):
            cost, limit = reached["cpu_ns_per_byte"], usual["cpu_ns_per_byte"]
            measured = f"{cost:.0f} ns a byte; {limit:.0f} for chats"
            yield f"Ingest of {long['turns']}-turn histories, {stage}", measured, "no more a byte", cost <= limit


def _stages(own: Figures, first: Figures, second: Figures) -> list[tuple[str, Figures, Figures]]:
    """Each with its figures, and with what they are held against."""
    return [("until queryable", own, first), ("until every derived edge is there", own["edges"], second)]


def _rounds(figures: Figures, peer: str, key: str) -> list[Figures]:
    """Before whyspan, and after it."""
    return [figures[part][key] for part in (peer, f"{peer}-again") if key in figures.get(part, {})]


def _lead(ratio: float, factor: int | None) -> tuple[str, bool | None]:
    return ("ahead" if factor == 1 else f"{factor} times", ratio >= factor) if factor else ("", None)


def _stages_alone(figures: Figures) -> Iterator[Row]:
    for workload, costs in figures.get("stages", {}).items():
        measured = "; ".join(f"{stage} {cost:.0f}" for stage, cost in costs.items())
        yield f"Each stage alone, {workload}, in µs a span", measured, "", None


def _growing(figures: Figures) -> Iterator[Row]:
    if not (own := figures.get("ingest-growing")):
        return
    batches = f"{own['batches']} batches over {own['seconds']:g} s, against {own['requests_at_once']}"
    yield f"A trace that grows to {own['spans']:,} spans: {batches}", "", "", None
    for key, what in (
        ("queryable", "the receiver, until queryable"),
        ("edges", "the receiver, until every derived edge is there"),
        ("indexing", "`refresh_index` after each batch, in process"),
    ):
        many, one = own["growing"][key], own["at_once"][key]
        measured = f"{many:.2f} CPU-seconds against {one:.2f}: {many / one:.1f} times"
        yield f"... {what}", measured, "2 times", many <= 2 * one
    for key, what in (
        ("storing", "decoding and writing the batches, with no indexing"),
        ("indexing_apart", "`refresh_index` after each batch, if each is a trace of its own"),
    ):
        yield f"... {what}", f"{own[key]:.2f} CPU-seconds", "", None


def _footprint(figures: Figures) -> Iterator[Row]:
    for workload, part in _WORKLOADS.items():
        if own := figures.get(part):
            sent, limit = own["bytes"] / own["spans"], _DISK_BYTES[workload]
            measured = f"{own['disk_bytes']:.0f} bytes a span (index {own['index_bytes']:.0f}; sent {sent:,.0f})"
            yield f"Disk, {workload}", measured, str(limit), round(own["disk_bytes"]) <= limit
    for what, part in (*_WORKLOADS.items(), ("long histories", "ingest-long")):
        if own := figures.get(part):
            for stage, reached, _ in _stages(own, {}, {}):
                peak = reached["peak_mb"]
                verdict = (str(_RECEIVER_MB), peak <= _RECEIVER_MB) if what == "steps" else ("", None)
                yield f"The receiver's peak memory, {what}, {stage}", _megabytes([peak]), *verdict
    if own := figures.get("ingest-large"):
        for stage, reached, _ in _stages(own, {}, {}):
            measured = f"{reached['spans_per_cpu_second']:,.0f} spans a CPU-second, {_megabytes([reached['peak_mb']])}"
            yield f"Ingest of {own['spans']:,} spans, steps, {stage}", measured, "", None
        quarters = [size for size in own["peak_mb_by_quarter"] if size]
        met = own["peak_mb"] <= _RECEIVER_MB and quarters[-1] <= FLAT * quarters[0]
        yield (
            "... the receiver's peak memory in each quarter, until queryable",
            _megabytes(quarters),
            f"flat, under {_RECEIVER_MB} at 10M",
            _at_scale(figures, met),
        )


def _jaeger(figures: Figures) -> Iterator[Row]:
    for workload in _WORKLOADS:
        if rounds := _rounds(figures, "jaeger", workload):
            sizes = " and ".join(f"{each['disk_bytes']:,.0f}" for each in rounds)
            measured = f"{sizes} bytes a span; {_megabytes([each['peak_mb'] for each in rounds])}"
            yield f"Jaeger's disk and peak memory, {rounds[0]['spans']:,} spans, {workload}", measured, "", None
    if rounds := _rounds(figures, "jaeger", "killed"):
        lost = " and ".join(f"{each['lost']} of {each['acknowledged']}" for each in rounds)
        yield "Acknowledged spans that Jaeger loses if it is killed at once", lost, "", None


def _queries(figures: Figures) -> Iterator[Row]:
    large = figures.get("queries-large", {})
    for key, figure in figures.get("queries-small", {}).items():
        if key == "check_mb":
            continue
        what, *rest = _question(key, figure)
        yield f"{what}, {figures['ingest-small']['spans']:,} spans", *rest
        if key in large:
            factor, ratio = GROWTH_OF_CHECK if key == "check_command" else GROWTH, large[key] / figure
            verdict = f"{factor:g} times at 10M", _at_scale(figures, ratio <= factor)
            yield f"... {figures['ingest-large']['spans']:,} spans", f"{large[key]:.3f} s, {ratio:.2f} times", *verdict
    if peak := large.get("check_mb"):
        yield "The peak memory of `whyspan check`", _megabytes([peak]), "4,000 at 10M", _at_scale(figures, peak <= 4000)


def _question(key: str, seconds: float) -> Row:
    verdict = (f"{_SECONDS[key]:g} s", seconds < _SECONDS[key]) if key in _SECONDS else ("", None)
    return _QUESTIONS.get(key, f"`{key}`"), f"{seconds:.3f} s", *verdict


def _teams(figures: Figures) -> Iterator[Row]:
    if own := figures.get("queries-teams"):
        store = f"{own['spans']:,} spans with {own['accesses']:,} reads and writes and {own['messages']:,} messages"
        yield f"Teams: {store}", "", "", None
        for key in ("causes", "why", "why_command", "check_command"):
            what, *rest = _question(key, own[key])
            yield f"... {what}", *rest


def _application(figures: Figures) -> Iterator[Row]:
    if cost := figures.get("spans"):
        ratio = cost["processor"] / cost["bare"]
        measured = f"{cost['processor']:.1f} µs against {cost['bare']:.1f}: {ratio:.2f} times"
        yield "A span with the processor, and without", measured, f"{_PROCESSOR} times", round(ratio, 2) <= _PROCESSOR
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
