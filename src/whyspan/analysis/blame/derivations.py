"""Steps back from a value to those that it was evidently made from."""

from collections.abc import Iterable, Iterator, Sequence

from whyspan.analysis.blame.arithmetic import formula_for
from whyspan.analysis.blame.scene import Scene
from whyspan.analysis.blame.trail import Visit
from whyspan.analysis.blame.values import COMMON, DISTINCTIVE, Content, Needle, needle_for, needles_in, number_in
from whyspan.dialects.content import fields
from whyspan.dialects.step import FAILED, MODEL
from whyspan.graph.trace import Node

_MAX_OPERANDS = 2000


def computed(scene: Scene, visit: Visit, needle: Needle, inputs: Sequence[object]) -> Iterator[Visit]:
    if needle.number is None:
        return
    numbers = [number for given in inputs for number in scene.content(given).numbers]
    if formula := formula_for(needle.number, numbers, _series(inputs)):
        node = visit.node
        change = f"'{node.label}' computed {needle.text} as {formula.text}"
        makers: dict[float | None, list[Node]] = {}
        for maker in () if node.step.kind == MODEL else (*scene.below(node), *scene.feeders(node)):
            for number in scene.output(maker).numbers if maker.step.outcome != FAILED else ():
                makers.setdefault(number, []).append(maker)
        for operand in dict.fromkeys(map(needle_for, formula.operands[:_MAX_OPERANDS])):
            if operand.strength == COMMON:
                continue
            if operand.number in makers:
                yield from (visit.to(maker, operand, change=change) for maker in reversed(makers[operand.number]))
            else:
                yield visit.to(node, operand, made=False, change=change)


def built(visit: Visit, needle: Needle, inputs: Iterable[object]) -> Iterator[Visit]:
    """A path, an address or a URL may have been put together from a value that the span was given."""
    if not needle.is_prose and needle.number is None and any(joint in needle.text for joint in "/@.:"):
        whole = Content(needle.text)
        for piece in dict.fromkeys(piece for given in inputs for _, piece in needles_in(given)):
            if piece.strength == DISTINCTIVE and piece.phrase in whole.phrase:
                yield visit.to(
                    visit.node, piece, made=False, change=f"'{visit.node.label}' built {needle.text} from it"
                )


def _series(inputs: Iterable[object]) -> list[list[float]]:
    """The numbers under each field's name: within each input, and across all but the first.

    The first input is a step's own arguments or a model's request, and may repeat the others.
    """
    series: dict[tuple[int | None, str], list[float]] = {}
    for place, given in enumerate(inputs):
        for name, value in fields(given):
            if (number := number_in(value)) is not None:
                for group in (place, None) if place else (place,):
                    series.setdefault((group, name), []).append(number)
    return list(series.values())
