"""What a trace shows against one result among several that could be to blame."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from whyspan.analysis import explanation as how
from whyspan.analysis.blame.errors import ErrorKind
from whyspan.analysis.blame.scene import Scene
from whyspan.analysis.blame.trail import Suspect, Visit
from whyspan.analysis.blame.values import Needle, needle_for, needles_in, number_in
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


class Usual:
    """What one tool's calls return. They include the call that is judged."""

    def __init__(self, calls: Sequence[Node]) -> None:
        results = [call.step.result for call in calls if call.step.result is not None]
        self._shapes = Counter(map(_shape, results))
        self._numbers: dict[str, list[float]] = {}
        for result in results:
            for name, number in _numbers(result).items():
                self._numbers.setdefault(name, []).append(number)
        for numbers in self._numbers.values():
            numbers.sort()

    def oddity(self, call: Node, needle: Needle | None) -> str | None:
        """How its result is unlike all the others, of which there must be two."""
        if call.step.result is None or self._shapes.total() < 3:
            return None
        for name, number in _numbers(call.step.result).items():
            numbers = self._numbers.get(name, [])
            if len(numbers) > 2 and (needle is None or needle.number in (None, number)):
                # Only the least or the greatest can be beyond all the rest.
                others = numbers[1:] if number == numbers[0] else numbers[:-1] if number == numbers[-1] else None
                if others and _is_far(number, others[0], others[-1]):
                    return f"its other calls returned about {statistics.median(others):.6g}"
        if len(self._shapes) == 2 and self._shapes[_shape(call.step.result)] == 1:
            return "its result has another form than those of its other calls"
        return None


def _numbers(result: object) -> dict[str, float]:
    return {name: number for name, value in fields(result) if (number := number_in(value)) is not None}


def _is_far(number: float, low: float, high: float) -> bool:
    if low <= 0:
        return low == 0 and number < 0
    return number > high * max(_FAR, high / low) or number < low / max(_FAR, high / low)


def _shape(result: object) -> object:
    value = decoded(result)
    if isinstance(value, dict):
        return frozenset((key, item is None) for key, item in value.items())
    return isinstance(value, list), bool(value)
