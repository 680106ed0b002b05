"""Puts the suspects in order, and says why other spans are not among them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from whyspan.analysis import explanation as how
from whyspan.analysis.blame.elsewhere import Elsewhere
from whyspan.analysis.blame.scene import Scene
from whyspan.analysis.blame.signs import Usual, swallowed_error
from whyspan.analysis.blame.trail import Suspect, hops
from whyspan.dialects.step import FAILED, MODEL, OK, OTHER, TOOL
from whyspan.graph.recovery import HANDLED, RETRIED, WENT_ON, same_error
from whyspan.graph.tables import DECLARED, DERIVED, MATCHED
from whyspan.graph.trace import Node
from whyspan.otlp.span import SpanKey

MAX_CAUSES = 10
_MAX_RULED_OUT = 20
_MAX_EXAMINED = 200
# A suspect this far behind the first is not worth naming.
_MARGIN = 45
_SWALLOWED, _ODD = 22, 18
_EVIDENCE = (DECLARED, DERIVED, MATCHED)
_RESULTS = (how.TOOL_RESULT, how.TRANSFORM)
_RECOVERIES = {
    RETRIED: "it failed, and was tried again",
    WENT_ON: "it failed, and the run went on by another way",
    HANDLED: "it failed, and the span above it handled that",
    None: "it failed, but nothing shows that its error reached the target",
}


def rank(scene: Scene, elsewhere: Elsewhere, suspects: Sequence[Suspect]) -> list[how.RootCause]:
    best: dict[Node, Suspect] = {}
    for suspect in sorted(suspects, key=lambda suspect: -suspect.score):
        best.setdefault(suspect.visit.node, suspect)
    results = [suspect for suspect in best.values() if suspect.mechanism in _RESULTS]
    rivals = {each for each in results if each.mechanism == how.TOOL_RESULT and results[0].score - each.score < _ODD}
    usual: dict[str, Usual] = {}
    for suspect in results:
        node = suspect.visit.node
        signs = [(swallowed_error(scene, node), _SWALLOWED)]
        if len(rivals) > 1 and suspect in rivals:
            if node.label not in usual:
                usual[node.label] = Usual(elsewhere.calls_like(node))
            signs.append((usual[node.label].oddity(node, suspect.visit.needle), _ODD))
        for sign, points in signs:
            if sign:
                suspect.score += points
                suspect.reason += f"; {sign}"
    ordered = sorted(
        best.values(), key=lambda each: (-each.score, each.visit.node.span.start_ns, each.visit.node.first)
    )
    margin = _MARGIN if ordered and ordered[0].weak else _ODD
    named = [each for each in ordered if ordered[0].score - each.score <= margin][:MAX_CAUSES]
    causes = [_root_cause(scene, suspect) for suspect in named]
    for (one, first), (other, second) in pairwise(zip(named, causes, strict=True)):
        if one.score == other.score:
            first.tied = second.tied = True
    if len(named) == MAX_CAUSES < len(ordered):
        scene.limitations[f"Only the first {MAX_CAUSES} of {len(ordered):,} possible causes are listed."] = None
    for suspect in ordered[len(named) : 2 * MAX_CAUSES]:
        hops(scene, suspect.visit)  # Its edges belong in the slice all the same.
    return causes


def _root_cause(scene: Scene, suspect: Suspect) -> how.RootCause:
    visit, path = suspect.visit, hops(scene, suspect.visit)
    return how.RootCause(
        **visit.node.span.key._asdict(),
        name=visit.node.span.name,
        reason=suspect.reason + (f"; then {visit.change}" if visit.change else ""),
        evidence=max((hop.evidence for hop in path if hop.evidence), key=_EVIDENCE.index, default=DECLARED),
        path=path,
        mechanism=suspect.mechanism,
        value=how.preview(visit.needle.text) if visit.needle else None,
        confidence=how.WEAK if suspect.weak else how.STRONG,
    )


def rule_out(scene: Scene, causes: Sequence[how.RootCause], suspects: Sequence[Suspect]) -> list[how.RuledOut]:
    on_paths = {(hop.trace_id, hop.span_id) for cause in causes for hop in cause.path} | {scene.target}
    others = [node for node in scene.upstream() if node.span.key not in on_paths]
    blamed = [scene.nodes[SpanKey(cause.trace_id, cause.span_id)] for cause in causes] + scene.upstream()[:1]
    reasons = dict(_failures(others, blamed))
    outranked = {suspect.visit.node for suspect in suspects}
    for node in others if causes else ():
        if node.step.kind == TOOL and node.step.outcome == OK and node.step.result is not None:
            if node in outranked:
                reasons[node] = "one of its values reached the failure, but the evidence points at another"
            elif causes[0].value and not node.children:
                reasons[node] = "its result does not hold the value"
            elif causes[0].mechanism in (how.TOOL_FAILURE, how.MODEL_FAILURE) and causes[0].confidence == how.STRONG:
                reasons[node] = "the error does not point at its result"
    return [
        how.RuledOut(**node.span.key._asdict(), name=node.span.name, reason=reason)
        for node, reason in list(reasons.items())[:_MAX_RULED_OUT]
    ]


def _failures(others: Sequence[Node], blamed: Sequence[Node]) -> Iterator[tuple[Node, str]]:
    """One for each error, at the span that raised it."""
    failed = [node for node in others if node.step.outcome == FAILED][:_MAX_EXAMINED]
    calls = [node for node in (*failed, *blamed) if node.step.kind in (TOOL, MODEL) and node.step.outcome == FAILED]
    for node in failed:
        only_passes_on = any(node.contains(inner) and same_error(node, inner) for inner in (*failed, *blamed))
        only_passes_on = only_passes_on or (node.step.kind == OTHER and any(same_error(node, call) for call in calls))
        is_later = any(node.contains(each) for each in blamed) and not node.recovery
        is_noise = (
            node.recovery == HANDLED and node.step.kind not in (TOOL, MODEL) and len(failed) > _MAX_RULED_OUT // 2
        )
        has_arrived = not node.recovery and any(same_error(node, each) for each in blamed)
        if not (only_passes_on or has_arrived or is_later or is_noise):
            yield node, f"{_RECOVERIES[node.recovery]}: {how.preview(node.step.error) or 'no message'}"
