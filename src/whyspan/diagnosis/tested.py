"""A pass over an explanation that adds what shared state and replay know."""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING

from whyspan.contract.errors import WhyspanError
from whyspan.diagnosis.explanation import (
    SHARED_STATE,
    STRONG,
    TOOL_RESULT,
    TRANSFORM,
    WEAK,
    EdgeView,
    Explanation,
    Gap,
    LineageStep,
    RootCause,
    RuledOut,
    SpanView,
)
from whyspan.dialects.step import FAILED, TOOL
from whyspan.graph.hop import Hop
from whyspan.graph.tables import DERIVED
from whyspan.index.lookup import Lookup, narrowed
from whyspan.index.marks import mark_tables
from whyspan.otlp.span import SpanKey
from whyspan.replaying.report import TESTED, Cause, Replay
from whyspan.replaying.upstream import Upstream
from whyspan.state.accesses import StaleRead, stale_reads, unjoined_reads
from whyspan.store.database import Connection, sql_file

if TYPE_CHECKING:
    from whyspan.replaying.loading import LoadedCode

MAX_REPLAYS = 5
MAX_STATE_GAPS = 20


@dataclass(slots=True, kw_only=True)
class TestedExplanation(Explanation):
    replays: list[Replay] = field(default_factory=list)


def add_tested_causes(
    connection: Connection, explanation: Explanation, loaded_code: "LoadedCode | None", value: str | None = None
) -> TestedExplanation:
    answer = TestedExplanation(**{one.name: getattr(explanation, one.name) for one in fields(explanation)})
    views = {view.key: view for view in (answer.target, *answer.slice)}
    known: dict[str, dict[SpanKey, str]] = defaultdict(dict)
    traces = {"trace_ids": sorted({key.trace_id for key in views})}
    for *ids, what, detail in _testable(connection, **traces):
        if (key := SpanKey(*ids)) in views:
            known[what][key] = detail
    marked = answer.target.key in known["mark"]
    if known["read"]:
        _add_state_gaps(answer, {k: m for k, m in unjoined_reads(connection, **traces).items() if k in views})
        stale = {key: read for key, read in stale_reads(connection, **traces).items() if key in views}
        stale = {key: read for key, read in stale.items() if key not in _said_right(answer)}
        _add_stale_reads(answer, views, stale, marked and value is None)
    decisions = [key for key in views if key in known["decision"]]
    if decisions and loaded_code:
        _add_replays(connection, answer, views, decisions, loaded_code, known["mark"])
    elif decisions:
        function = known["decision"][decisions[0]]
        answer.limitations.append(f"No cause was tested. To replay {function}, name its module with --load.")
    elif loaded_code:
        answer.limitations.append("Nothing was replayed: there is no decision upstream of this span.")
    _reconcile(answer, views)
    return answer


def _said_right(answer: Explanation) -> set[SpanKey]:
    return {SpanKey(each.trace_id, each.span_id) for each in answer.answers if each.right}


def _reconcile(answer: Explanation, views: Mapping[SpanKey, SpanView]) -> None:
    """What is named as a cause is in the lineage, and is not ruled out."""
    inside = {SpanKey(step.trace_id, step.span_id) for step in answer.lineage}
    hops = {_key(hop): (hop, cause.evidence) for cause in answer.root_causes for hop in reversed(cause.path)}
    for key, (hop, evidence) in hops.items():
        if key not in inside:
            answer.lineage.append(LineageStep(**key._asdict(), name=hop.name, evidence=evidence))
    tools = {key: view.tool for key, view in views.items()}
    for cause in answer.root_causes:
        cause.label = cause.label or tools.get(_key(cause)) or cause.name
        for hop in cause.path:
            hop.label = hop.label or tools.get(_key(hop)) or hop.name
    named = set(map(_key, answer.root_causes))
    answer.ruled_out = [each for each in answer.ruled_out if _key(each) not in named]
    answer.conclude()


def _testable(connection: Connection, trace_ids: list[str]) -> list[tuple[str, ...]]:
    tables = mark_tables(connection, trace_ids) | {"accesses": Lookup.of(connection).of_traces("accesses", trace_ids)}
    if not any(tables.values()):
        return []
    with narrowed(connection, tables) as cursor:
        return cursor.execute(sql_file("whyspan.diagnosis", "testable")).fetchall()


def _key(item: RootCause | Cause | Hop | RuledOut | Gap | Replay) -> SpanKey:
    return SpanKey(item.trace_id, item.span_id)


def _add_state_gaps(answer: Explanation, unjoined: Mapping[SpanKey, str]) -> None:
    gaps = [Gap(**key._asdict(), message=message) for key, message in unjoined.items()]
    answer.gaps += gaps[-MAX_STATE_GAPS:]
    if len(gaps) > MAX_STATE_GAPS:
        answer.limitations.append(f"{len(gaps) - MAX_STATE_GAPS:,} earlier reads have an unknown writer too.")


def _add_stale_reads(
    answer: Explanation, views: Mapping[SpanKey, SpanView], stale: Mapping[SpanKey, StaleRead], marked: bool
) -> None:
    """A stale read leads where nothing else explains the fault, or the fault is known to have passed through it."""
    if not (marked or answer.root_causes or answer.target.outcome == FAILED):
        answer.limitations += [
            f"Upstream, '{views[key].name}' was stale: {read.reason}." for key, read in stale.items()
        ][:3]
        return
    on_a_path = {_key(hop) for cause in answer.root_causes for hop in cause.path}
    in_lineage = {SpanKey(step.trace_id, step.span_id) for step in answer.lineage}
    explained = not marked and any(cause.confidence == STRONG for cause in answer.root_causes)
    first: list[RootCause] = []
    last: list[RootCause] = []
    for key in (key for key in views if key in stale):
        leads = key in on_a_path or (key in in_lineage and not explained)
        cause = RootCause(
            **key._asdict(),
            name=views[key].name,
            reason=stale[key].reason,
            evidence=DERIVED,
            path=_path_to_target(answer, views, key),
            mechanism=SHARED_STATE,
            value=views[key].result,
            confidence=STRONG if leads else WEAK,
        )
        (first if leads else last).append(cause)
    if first:
        # The write was right in its time, and a guess gives way to a known fault.
        answer.root_causes = [
            cause
            for cause in answer.root_causes
            if cause.confidence == STRONG
            and _key(cause) != answer.target.key
            and not any(_key(hop) in stale for hop in cause.path)
        ]
    answer.root_causes = [*first, *answer.root_causes, *last]


def _path_to_target(answer: Explanation, views: Mapping[SpanKey, SpanView], start: SpanKey) -> list[Hop]:
    leaving: dict[SpanKey, list[EdgeView]] = defaultdict(list)
    for edge in answer.edges:
        leaving[SpanKey(edge.cause_trace_id, edge.cause_span_id)].append(edge)
    paths = {start: [Hop(**start._asdict(), name=views[start].name, value=views[start].result)]}
    pending = deque([start])
    while pending and answer.target.key not in paths:
        for edge in leaving[key := pending.popleft()]:
            if (effect := SpanKey(edge.effect_trace_id, edge.effect_span_id)) in views and effect not in paths:
                view = views[effect]
                hop = Hop(**effect._asdict(), name=view.name, via=edge.type, evidence=edge.evidence, value=view.result)
                paths[effect] = [*paths[key], hop]
                pending.append(effect)
    return paths.get(answer.target.key, paths[start])


def _add_replays(
    connection: Connection,
    answer: TestedExplanation,
    views: Mapping[SpanKey, SpanView],
    decisions: list[SpanKey],
    loaded_code: "LoadedCode",
    marks: Mapping[SpanKey, str],
) -> None:
    # Slow to load, and only for those who name code to run.
    from whyspan.replaying.causes import Investigation
    from whyspan.replaying.experiment import Effort

    target = answer.target.key
    upstream = Upstream(connection, target)
    investigation = Investigation(upstream, loaded_code, Effort())
    # The last comes first, and takes in those that fed it.
    decisions = sorted(filter(upstream.present, decisions), key=lambda key: -upstream.nodes[key].span.end_ns)
    faulty = [key for key in decisions if key in marks or views[key].outcome == FAILED]
    went_wrong = bool(target in marks or answer.target.outcome == FAILED or answer.root_causes)
    covered: set[SpanKey] = set()
    tried = 0
    for key in dict.fromkeys([*faulty, *decisions]):
        if key in covered or (tried and key not in faulty and (faulty or target in decisions)):
            continue
        if (tried := tried + 1) > MAX_REPLAYS:
            answer.limitations.append(f"Only the last {MAX_REPLAYS} decisions were replayed.")
            break
        covered.update(upstream.slice(key).depths)
        try:
            replay = investigation.replay(key)
        except WhyspanError as error:
            answer.limitations.append(f"Not tested: {error}.")
            continue
        answer.replays.append(replay)
        answer.limitations += [f"Replay of '{replay.name}': {line}" for line in replay.limitations]
        if not replay.causes:
            answer.limitations.append(f"Replay of '{replay.name}': {replay.diagnosis}")
        elif went_wrong or key in faulty:
            # Elsewhere the target's own error explains it, and that the decision led to it is only possible.
            on_a_path = any(_key(hop) == key for cause in answer.root_causes for hop in cause.path)
            at_fault = key in faulty or key == target or target in marks or on_a_path
            _merge(answer, views, replay, upstream, at_fault)


def _merge(
    answer: TestedExplanation, views: Mapping[SpanKey, SpanView], replay: Replay, upstream: Upstream, at_fault: bool
) -> None:
    decision, target = _key(replay), answer.target.key
    onward = _path_to_target(answer, views, decision)[1:]
    if onward:
        answer.limitations.append(
            f"The replay tested the outcome of '{replay.name}', and not what came of it afterwards."
        )
    named, merely_needed = _split(replay)
    named = [cause for cause in named if _key(cause) not in _said_right(answer)]
    tested = [_root_cause(cause, views, onward, at_fault) for cause in named]
    for place in range(1, len(named)):
        if _alike(replay, named[place - 1], named[place]):
            tested[place - 1].tied = tested[place].tied = True
    keys = set(map(_key, tested))
    if not at_fault:
        answer.root_causes += [cause for cause in tested if _key(cause) not in map(_key, answer.root_causes)]
        return
    behind = {key for cause in named if not cause.stale for key in upstream.slice(_key(cause)).depths}
    before_decision = upstream.slice(decision).depths
    earlier = [cause for cause in answer.root_causes if cause.evidence == TESTED]
    # An untested guess stays where the replay could not see: behind a tested cause, or beside the decision.
    untested = [
        cause
        for cause in answer.root_causes
        if cause.evidence != TESTED
        and _key(cause) not in (*keys, target, decision)
        and (cause.confidence == STRONG or cause.check)
        and (_key(cause) in behind or _key(cause) not in before_decision or _is_untested(replay, upstream, cause))
    ]
    answer.root_causes = [*earlier, *(cause for cause in tested if _key(cause) not in map(_key, earlier)), *untested]
    answer.limitations += [
        f"'{cause.name}' was needed too, but nothing shows a fault in it: {cause.reason}" for cause in merely_needed
    ]
    reasons: dict[SpanKey, str] = {}
    for one in upstream.inputs(decision):
        port = next((port for port in replay.ports if port.name == one.port), None)
        if port and port.varied and replay.complete and not any(port.name in names for names in replay.minimal_sets):
            reasons.setdefault(one.source, f"a replay showed that the outcome does not rest on {port.name}")
    involved = {_key(hop) for cause in answer.root_causes for hop in cause.path}
    answer.ruled_out = [one for one in answer.ruled_out if _key(one) not in keys and _key(one) not in reasons] + [
        RuledOut(**key._asdict(), name=upstream.name(key), reason=reason)
        for key, reason in reasons.items()
        if key not in involved and key not in map(_key, merely_needed)
    ]


def _is_untested(replay: Replay, upstream: Upstream, cause: RootCause) -> bool:
    """It is behind a port that had no baseline."""
    bare = {port.name for port in replay.ports if port.baseline_from is None}
    sources = (one.source for one in upstream.inputs(_key(replay)) if one.port in bare)
    return any(_key(cause) in upstream.slice(source).depths for source in sources)


def _split(replay: Replay) -> tuple[list[Cause], list[Cause]]:
    """Beside a faulty input, one that is merely needed is no root cause. A set with no faulty input stays whole."""
    faulty = {cause.port for cause in replay.causes if cause.suspect}
    innocent = {port for names in replay.minimal_sets if not faulty.intersection(names) for port in names}
    named: dict[SpanKey, Cause] = {}
    for cause in replay.causes:
        if cause.suspect or cause.port in innocent:
            named.setdefault(_key(cause), cause)
    return list(named.values()), [c for c in replay.causes if _key(c) not in named and c.port not in faulty]


def _alike(replay: Replay, one: Cause, other: Cause) -> bool:
    if one.port == other.port:
        return one.ambiguous and other.ambiguous
    ranks = [(cause.stale, cause.suspect, replay.port(cause.port).shapley) for cause in (one, other)]
    return ranks[0] == ranks[1]


def _root_cause(cause: Cause, views: Mapping[SpanKey, SpanView], onward: list[Hop], at_fault: bool) -> RootCause:
    from whyspan.replaying.causes import weakest

    is_tool = _key(cause) in views and views[_key(cause)].kind == TOOL
    return RootCause(
        **_key(cause)._asdict(),
        name=cause.name,
        reason=cause.reason,
        evidence=cause.evidence if at_fault else weakest(cause.evidence, *(hop.evidence or TESTED for hop in onward)),
        path=[*cause.path, *onward],
        mechanism=SHARED_STATE if cause.shared_state else TOOL_RESULT if is_tool else TRANSFORM,
        value=cause.value,
        confidence=STRONG if at_fault and not cause.ambiguous else WEAK,
    )
