"""What a trace shows against one result among several that could be to blame."""

import statistics
from collections.abc import Iterator

from whyspan.analysis import explanation as how
from whyspan.analysis.blame.errors import ErrorKind
from whyspan.analysis.blame.scene import Scene
from whyspan.analysis.blame.trail import Suspect, Visit
from whyspan.analysis.blame.values import Needle, needle_for, needles_in
from whyspan.dialects.content import as_text, decoded, fields, mapping
from whyspan.dialects.outcomes import exception_type
from whyspan.dialects.step import AGENT, FAILED, MODEL, OK, RUN, TOOL
from whyspan.graph.recovery import HANDLED, WENT_ON
from whyspan.graph.trace import Node

# A number is unlike the others when it is this many times beyond them all.
_FAR = 5
_MAX_SUBTREE = 200


def swallowed_error(scene: Scene, node: Node) -> str | None:
    """It returned a result though something within it failed, and was not tried again with success."""
    if node.step.outcome != OK or node.step.kind in (AGENT, RUN, MODEL) or node.last - node.first > _MAX_SUBTREE:
        return None
    for inner in scene.subtree(node):
        is_own = inner.scope is node or inner.scope is node.scope
        if is_own and inner.step.outcome == FAILED and inner.recovery in (HANDLED, WENT_ON, None):
            return f"it swallowed an error of '{inner.label}' ({(inner.step.error or 'no message')[:80]})"
    if any(event.name == "exception" for event in node.span.events):
        return f"it swallowed an exception ({exception_type(node.span) or 'of no type'})"
    return None


def exhausters(scene: Scene, end: Visit, kind: ErrorKind, score: int) -> Iterator[Suspect]:
    """The one call that used up most of a prompt that was too long, or of the time that ran out."""
    node = end.node
    if node.step.kind == MODEL and kind.is_overflow:
        sizes = [(len(as_text(part.content)), makers) for part, makers in scene.prompt(node)]
        size, makers = max(sizes, key=lambda entry: entry[0], default=(0, ()))
        if makers and 2 * size > sum(size for size, _ in sizes):
            reason = f"its result of {size:,} characters was most of a prompt that was too long"
            yield Suspect(end.to(makers[0]), how.TOOL_RESULT, reason, score)
    elif kind.is_timeout and node.step.kind not in (TOOL, MODEL):
        calls = (each for each in scene.subtree(node) if each.step.kind in (TOOL, MODEL))
        last = max(calls, key=lambda call: call.span.start_ns, default=None)
        if last and 2 * (last.span.end_ns - last.span.start_ns) > node.span.end_ns - node.span.start_ns:
            mechanism = how.TOOL_FAILURE if last.step.kind == TOOL else how.MODEL_FAILURE
            yield Suspect(
                end.to(last), mechanism, "it was the last call, and took most of the time that ran out", score, True
            )


def mix_ups(scene: Scene, call: Visit, needle: Needle, origins: list[Suspect]) -> Iterator[Suspect]:
    """A model filled a parameter from one field of a result, though another field had the parameter's very name."""
    model = scene.flow(call.node).asked_by.get(call.node)
    parameter = next((name for name, each in needles_in(call.node.step.arguments) if each == needle), None)
    for origin in origins if model and parameter else ():
        source = origin.visit.node
        record = mapping(source.step.result)
        taken = [name for name, value in record.items() if needle_for(value).phrase == needle.phrase]
        if model and taken and parameter not in taken and isinstance(record.get(parameter or ""), str | int | float):
            reason = f"it filled '{parameter}' from '{taken[0]}', though '{source.label}' also gave a '{parameter}'"
            yield Suspect(call.to(model, needle), how.TRANSFORM, reason, origin.score + 1, weak=True)


def oddity(node: Node, needle: Needle | None, others: list[Node]) -> str | None:
    """How its result is unlike those of the same tool's other calls, if they agree among themselves."""
    results = [other.step.result for other in others if other.step.result is not None]
    if len(results) < 2 or node.step.result is None:
        return None
    for name, value in fields(node.step.result):
        if (number := _number(value)) is None or (needle and needle.number not in (None, number)):
            continue
        usual = [n for result in results for key, v in fields(result) if key == name and (n := _number(v)) is not None]
        if len(usual) >= 2 and _is_far(number, usual):
            return f"its other calls returned about {statistics.median(usual):.6g}"
    shapes = {_shape(result) for result in results}
    if len(shapes) == 1 and _shape(node.step.result) not in shapes:
        return "its result has another form than those of its other calls"
    return None


def _number(value: object) -> float | None:
    return needle_for(value).number if len(str(value)) < 24 else None


def _is_far(number: float, usual: list[float]) -> bool:
    low, high = min(usual), max(usual)
    if low <= 0:
        return low == 0 and number < 0
    return number > high * max(_FAR, high / low) or number < low / max(_FAR, high / low)


def _shape(result: object) -> object:
    value = decoded(result)
    if isinstance(value, dict):
        return frozenset((key, item is None) for key, item in value.items())
    return isinstance(value, list), bool(value)
