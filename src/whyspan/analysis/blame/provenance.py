"""Walks a value upstream, hop by hop, to each span that made it without having been given it."""

from collections.abc import Iterable, Iterator
from itertools import islice

from whyspan.analysis import explanation as how
from whyspan.analysis.blame.arithmetic import formula_for
from whyspan.analysis.blame.elsewhere import Elsewhere
from whyspan.analysis.blame.scene import Scene, ancestors, operation_on_state
from whyspan.analysis.blame.signs import swallowed_error
from whyspan.analysis.blame.trail import Suspect, Visit
from whyspan.analysis.blame.values import (
    DISTINCTIVE,
    Content,
    Needle,
    needle_for,
    needles_in,
    paraphrased_from,
    pieces_of,
)
from whyspan.contract import names
from whyspan.dialects.content import fields
from whyspan.dialects.messages import ASSISTANT, RESULT, SYSTEM, TEXT, Part
from whyspan.dialects.step import FAILED, MODEL, TOOL
from whyspan.graph.trace import Node

_MAX_VISITS = 5000
_MAX_HOLDERS = 12
_MAX_INPUTS = 200
Found = Iterator[Visit | Suspect]


class Tracer:
    def __init__(self, scene: Scene, elsewhere: Elsewhere) -> None:
        self._scene = scene
        self._elsewhere = elsewhere
        self._holders: dict[Needle, tuple[int, list[Node]]] = {}

    def trace(self, start: Visit) -> list[Suspect]:
        """Depth first and the latest holder first, so the path to an origin passes each span that handed it on."""
        origins: list[Suspect] = []
        seen: set[tuple[Node, bool, Needle]] = set()
        pending = [start]
        while pending and len(seen) < _MAX_VISITS:
            visit = pending.pop()
            if not (needle := visit.needle) or (visit.node, visit.made, needle) in seen:
                continue
            seen.add((visit.node, visit.made, needle))
            found = list(self._made(visit, needle) if visit.made else self._given(visit, needle))
            origins += (item for item in found if isinstance(item, Suspect))
            pending += (item for item in reversed(found) if isinstance(item, Visit))
        if pending:
            self._scene.limitations[f"A value was followed for {_MAX_VISITS:,} steps, and no further."] = None
        return origins

    def inner_holder(self, node: Node, needle: Needle) -> Node | None:
        """The last span below it to have made the value, which it then only echoed."""
        holders = []
        pending = self._scene.below(node)
        while pending:
            inner = pending.pop()
            if needle.is_in(self._scene.output(inner)) and operation_on_state(inner) in (None, "read"):
                holders.append(inner)
            else:
                pending += self._scene.below(inner)
        return max(holders, key=lambda each: (each.step.outcome != FAILED, each.span.end_ns, each.first), default=None)

    def _made(self, visit: Visit, needle: Needle) -> Found:
        node, scene = visit.node, self._scene
        if operation := operation_on_state(node):
            yield from self._through_state(visit, needle, is_read=operation == names.RESOURCE_OPERATION_READ)
        elif node.step.kind != MODEL and (inner := self.inner_holder(node, needle)):
            yield visit.to(inner)
        elif self._was_given(node, needle):
            yield visit.to(node, made=False)
        elif feeders := [
            each for each in scene.feeders(node) if node.step.kind != MODEL and self._feeds(each, node, needle)
        ]:
            yield from map(visit.to, feeders)
        elif node.step.kind == MODEL:
            yield from self._written_by_model(visit, needle)
        elif reads := [each for each in scene.subtree(node) if self._may_have_read(each, needle)]:
            yield from map(visit.to, reads)
        elif node.step.kind == TOOL:
            yield from self._returned_by_tool(visit, needle)
        else:
            yield from self._transformed(visit, needle)

    def _feeds(self, feeder: Node, node: Node, needle: Needle) -> bool:
        """Where a step's arguments are recorded, only a declared link can have brought it more."""
        edge = self._scene.edge(feeder, node)
        is_open = node.step.arguments is None or (edge is not None and edge.evidence == "declared")
        return is_open and (needle.is_in(self._scene.output(feeder)) or self.inner_holder(feeder, needle) is not None)

    def _was_given(self, node: Node, needle: Needle) -> bool:
        if node.step.kind == MODEL:
            return any(needle.is_in(self._scene.content(part.content)) for part in node.step.conversation.prompt)
        return needle.is_in(self._scene.input(node))

    def _may_have_read(self, node: Node, needle: Needle) -> bool:
        """A read that records no value, of a write that was made with this one."""
        if operation_on_state(node) != names.RESOURCE_OPERATION_READ or node.step.result is not None:
            return False
        writers = (each for write in self._scene.feeders(node, names.LINK_TYPE_STATE) for each in (write, write.parent))
        return any(
            each and (self._was_given(each, needle) or needle.is_in(self._scene.output(each))) for each in writers
        )

    def _through_state(self, visit: Visit, needle: Needle, *, is_read: bool) -> Found:
        node = visit.node
        uri = node.span.attributes.get(names.RESOURCE_URI)
        if is_read:
            writes = self._scene.feeders(node, names.LINK_TYPE_STATE)
            yield from map(visit.to, writes)
            if not writes:
                yield Suspect(
                    visit, how.SHARED_STATE, f"it read {_quoted(needle)} from {uri}, and no write of that is known"
                )
        elif sources := list(self._given(visit, needle)):
            yield from sources
        elif (owner := node.parent) and needle.is_in(self._scene.output(owner)):
            yield visit.to(owner)
        else:
            yield Suspect(visit, how.SHARED_STATE, f"it wrote {_quoted(needle)} to {uri}")

    def _returned_by_tool(self, visit: Visit, needle: Needle) -> Found:
        tool = visit.node
        if stray := self._elsewhere.stray_with(tool, needle):
            yield visit.to(stray)
        elif writer := self._elsewhere.writer_of(tool, needle):
            yield visit.to(writer, made=False)
            yield Suspect(visit, how.SHARED_STATE, f"it read {_quoted(needle)} from a store", score=-25, weak=True)
        elif inner := [piece for piece in pieces_of(needle.text) if self.inner_holder(tool, piece)]:
            yield from (visit.to(tool, piece) for piece in inner)
        else:
            operands = [
                *self._computed(visit, needle, [tool.step.arguments]),
                *_built(visit, needle, [tool.step.arguments]),
            ]
            yield from operands
            given = "its arguments were not recorded" if tool.step.arguments is None else "was not given it"
            reason = f"it returned {_quoted(needle)}, and {given}"
            yield Suspect(visit, how.TOOL_RESULT, reason, score=-10 if operands else 0, weak=bool(operands))

    def _written_by_model(self, visit: Visit, needle: Needle) -> Found:
        model, scene = visit.node, self._scene
        prompt = [part for part in model.step.conversation.prompt if part.role != ASSISTANT]
        if not prompt:
            yield visit.to(model, made=False)
            yield Suspect(
                visit, how.INVENTED_VALUE, f"it wrote {_quoted(needle)}, and its prompt was not recorded", -30, True
            )
            return
        if pieces := [piece for piece in pieces_of(needle.text) if piece.phrase != needle.phrase and needle.is_prose]:
            yield from (visit.to(model, piece) for piece in pieces)
            return
        sources = list(self._computed(visit, needle, [part.content for part in prompt if part.role != SYSTEM]))
        sources += _built(visit, needle, [part.content for part in prompt if part.type == RESULT])
        for part in prompt if needle.is_prose else ():
            if original := paraphrased_from(needle, scene.content(part.content)):
                sources.append(visit.to(model, original, made=False, change=f"'{model.label}' reworded it"))
        yield from sources
        if sources:
            yield Suspect(visit, how.TRANSFORM, f"it made {_quoted(needle)} from what its prompt held", weak=True)
        else:
            is_cut = bool(model.span.dropped_attributes or model.span.dropped_events)
            reason = f"it wrote {_quoted(needle)}, which is in none of its inputs" + " that were recorded" * is_cut
            yield Suspect(visit, how.INVENTED_VALUE, reason, weak=is_cut)

    def _transformed(self, visit: Visit, needle: Needle) -> Found:
        node, scene = visit.node, self._scene
        if pieces := [piece for piece in pieces_of(needle.text) if piece.phrase != needle.phrase and needle.is_prose]:
            yield from (visit.to(node, piece) for piece in pieces)
            return
        makers = [*scene.below(node), *scene.feeders(node)][:_MAX_INPUTS]
        inputs = [node.step.arguments, *(maker.step.output for maker in makers)]
        found: list[Visit | Suspect] = list(self._computed(visit, needle, inputs))
        if not found and not node.children and (writer := self._elsewhere.writer_of(node, needle)):
            found.append(visit.to(writer, made=False))
        if not found:
            change = f"'{node.label}' combined its inputs in a way that the trace does not show"
            own = needles_in(node.step.arguments)
            found += (visit.to(node, piece, made=False, change=change) for _, piece in own)
            for maker in makers:
                found += (visit.to(maker, piece, change=change) for _, piece in needles_in(maker.step.output, 4))
                if swallowed_error(scene, maker):
                    found.append(
                        Suspect(visit.to(maker, change=change), how.TOOL_RESULT, "it fed that step", weak=True)
                    )
        yield from found
        reason = f"it made {_quoted(needle)}" + (" from its inputs" if found else ", and no input of it is known")
        yield Suspect(visit, how.TRANSFORM, reason, score=0 if found else 10, weak=bool(found))

    def _computed(self, visit: Visit, needle: Needle, inputs: list[object]) -> Iterator[Visit]:
        if needle.number is None:
            return
        numbers = [number for given in inputs for number in self._scene.content(given).numbers]
        if formula := formula_for(needle.number, numbers, _series(inputs)):
            node = visit.node
            change = f"'{node.label}' computed {needle.text} as {formula.text}"
            for operand in map(needle_for, formula.operands[:_MAX_INPUTS]):
                if operand.strength:
                    inner = self.inner_holder(node, operand)
                    yield visit.to(inner or node, operand, made=inner is not None, change=change)

    def _given(self, visit: Visit, needle: Needle) -> Found:
        node, scene = visit.node, self._scene
        if node.step.kind == MODEL and node.step.conversation.prompt:
            yield from self._prompted(visit, needle)
            return
        for receiver in (node, *islice(ancestors(node), 64)):
            direct = self._direct_sources(receiver, needle)
            # What reached an ancestor only later cannot have been passed down.
            if direct := [each for each in direct if receiver is node or not self._came_after(each, node)]:
                here = visit.to(receiver, made=False) if self._was_given(receiver, needle) else visit
                yield from map(here.to, direct)
                return
            if receiver is not node and receiver.step.kind != MODEL and self._was_given(receiver, needle):
                yield visit.to(receiver, made=False)
                return
        if holders := self._earlier_holders(node, needle):
            yield from map(visit.to, holders)
        elif needle.strength and (readers := self._readers_before(node, needle)):
            yield from map(visit.to, readers)
        elif (
            node.step.kind != TOOL
            and self._was_given(node, needle)
            and not any(above.step.kind == TOOL or above.step.arguments is not None for above in ancestors(node))
        ):
            yield Suspect(visit, how.USER_INPUT, f"{_quoted(needle)} was in its input, and no earlier span made it")
        else:
            makers = [each for each in scene.feeders(node) if each.step.kind != MODEL] or self._siblings_before(node)
            for operand in self._computed(visit, needle, [each.step.output for each in makers]):
                yield from (
                    operand.to(each) for each in makers if operand.needle and operand.needle.is_in(scene.output(each))
                )

    def _direct_sources(self, node: Node, needle: Needle) -> list[Node]:
        scene = self._scene
        sources = []
        for feeder in scene.feeders(node):
            if source := feeder if needle.is_in(scene.output(feeder)) else self.inner_holder(feeder, needle):
                sources.append(source)
        asker = scene.flow(node).asked_by.get(node)
        if asker and needle.is_in(scene.output(asker)):
            return [asker]
        return sorted(sources, key=lambda source: -source.span.end_ns)

    def _came_after(self, source: Node, node: Node) -> bool:
        return source.span.resource is node.span.resource and source.span.start_ns >= node.span.start_ns

    def _readers_before(self, node: Node, needle: Needle) -> list[Node]:
        """A value too plain to make an edge may still be followed within one agent or graph."""
        return [each for each in self._siblings_before(node) if needle.is_in(self._scene.output(each))]

    def _siblings_before(self, node: Node) -> list[Node]:
        family = node.parent.children if node.parent else []
        earlier = (each for each in reversed(family) if each.ended_before(node) and each.step.outcome != FAILED)
        return list(islice(earlier, _MAX_HOLDERS))

    def _earlier_holders(self, node: Node, needle: Needle) -> list[Node]:
        """The latest first, among the traces that content may join. A plain value must have been a field of its own."""
        scene = self._scene
        if self._holders.get(needle, (0,))[0] != len(scene.nodes):
            holders = [each for each in scene.nodes.values() if needle.is_in(scene.output(each))]
            self._holders[needle] = len(scene.nodes), sorted(holders, key=lambda each: (-each.span.end_ns, each.first))
        flow = scene.flow(node)
        earlier = (
            each
            for each in self._holders[needle][1]
            if each.ended_before(node)
            and each.step.outcome != FAILED
            and scene.flow(each) is flow
            and (needle.strength == DISTINCTIVE or _is_field_of(needle, each.step.output))
        )
        return list(islice(earlier, _MAX_HOLDERS))

    def _prompted(self, visit: Visit, needle: Needle) -> Found:
        """A prompt is a history. What matters is where the value first appears, and any tool that brought it anew."""
        model, scene = visit.node, self._scene
        is_first = True
        for part, makers in scene.prompt(model):
            if not needle.is_in(scene.content(part.content)) or (part.role == ASSISTANT and not is_first):
                continue
            holders = [maker for maker in makers if needle.is_in(scene.output(maker))]
            if not is_first:
                yield from (visit.to(each) for each in holders if self._brought_anew(each, needle))
            elif holders or (part.type == RESULT and makers):
                yield from map(visit.to, holders or makers)
            else:
                sources = list(self._unattributed(visit, needle, part))
                yield from sources
                if not any(isinstance(source, Visit) and source.made for source in sources):
                    return
            is_first = False

    def _brought_anew(self, maker: Node, needle: Needle) -> bool:
        return maker.step.outcome != FAILED and not self._was_given(maker, needle)

    def _unattributed(self, visit: Visit, needle: Needle, part: Part) -> Found:
        """The value is in a part of the prompt that no span is known to have made."""
        scene = self._scene
        alike = (each for each in scene.flow(visit.node).sources if each.scope is visit.node.scope)
        first = next((each for each in alike if part in each.step.conversation.prompt), visit.node)
        here = visit if first is visit.node else visit.to(first, made=False)
        if part.role == SYSTEM and needle.strength != DISTINCTIVE:
            # Instructions are full of plain words. One counts only if no prompt had it before a span made it.
            holders = self._earlier_holders(first, needle)
            before = (each for each in scene.flow(first).sources if holders and each.ended_before(holders[-1]))
            if not any(self._was_given(each, needle) for each in before):
                yield from map(here.to, holders)
            return
        givers = (each for each in ancestors(first) if each.step.kind != MODEL and self._was_given(each, needle))
        if part.type == TEXT and (giver := next(givers, None)):
            yield here.to(giver, made=False)
        elif holders := self._direct_sources(first, needle) or self._earlier_holders(first, needle):
            yield from map(here.to, holders)
        elif part.type == RESULT or part.role not in (SYSTEM, "user"):
            source = f"a result of '{part.tool}'" if part.tool else "an earlier turn"
            reason = f"it received {_quoted(needle)} in {source}, for which there is no span"
            yield Suspect(here, how.TOOL_RESULT, reason, weak=True)
        else:
            place = "instructions" if part.role == SYSTEM else "request"
            yield Suspect(here, how.USER_INPUT, f"{_quoted(needle)} came with the {place}, and no earlier span made it")


def _is_field_of(needle: Needle, output: object) -> bool:
    return any(piece.phrase == needle.phrase for _, piece in needles_in(output, _MAX_INPUTS))


def _built(visit: Visit, needle: Needle, inputs: Iterable[object]) -> Iterator[Visit]:
    """A path, an address or a URL may have been put together from a value that the span was given."""
    if not needle.is_prose and needle.number is None and any(joint in needle.text for joint in "/@.:"):
        whole = Content(needle.text)
        for piece in dict.fromkeys(piece for given in inputs for _, piece in needles_in(given)):
            if piece.strength == DISTINCTIVE and piece.phrase in whole.phrase:
                yield visit.to(
                    visit.node, piece, made=False, change=f"'{visit.node.label}' built {needle.text} from it"
                )


def _series(inputs: Iterable[object]) -> list[list[float]]:
    """The numbers under each field's name, within each input and across them all."""
    series: dict[tuple[int, str], list[float]] = {}
    for place, given in enumerate(inputs):
        for name, value in fields(given):
            if (number := needle_for(value).number if len(str(value)) < 24 else None) is not None:
                for group in (place, -1 if place else -2):
                    series.setdefault((group, name), []).append(number)
                series.setdefault((-3, name), []).append(number)
    return list(series.values())


def _quoted(needle: Needle) -> str:
    text = how.preview(needle.text) or ""
    return text if needle.number is not None else f"'{text if len(text) <= 80 else text[:79] + '…'}'"
