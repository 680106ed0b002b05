"""Finds the spans that gave a value to one that received it."""

from itertools import islice

from whyspan.analysis import explanation as how
from whyspan.analysis.blame.derivations import computed
from whyspan.analysis.blame.scene import Scene
from whyspan.analysis.blame.trail import Found, Suspect, Visit
from whyspan.analysis.blame.values import DISTINCTIVE, Needle, needles_in
from whyspan.dialects.messages import ASSISTANT, RESULT, SYSTEM, TEXT, USER, Part
from whyspan.dialects.step import FAILED, MODEL, TOOL
from whyspan.graph.trace import Node

_MAX_HOLDERS = 12
_MAX_FIELDS = 200


class Givers:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._holders: dict[Needle, tuple[int, list[Node]]] = {}

    def of(self, visit: Visit, needle: Needle) -> Found:
        """By the best evidence that there is: an edge, then the span above, then any earlier span that made it."""
        node, scene = visit.node, self._scene
        if node.step.kind == MODEL and node.step.conversation.prompt:
            yield from self._prompted(visit, needle)
            return
        for receiver in (node, *scene.above(node)):
            direct = self._direct_sources(receiver, needle)
            # What reached an ancestor only later cannot have been passed down.
            if direct := [each for each in direct if receiver is node or not self._came_after(each, node)]:
                here = visit.to(receiver, made=False) if self._scene.was_given(receiver, needle) else visit
                yield from map(here.to, direct)
                return
            if receiver is not node and receiver.step.kind != MODEL and self._scene.was_given(receiver, needle):
                yield visit.to(receiver, made=False)
                return
        if holders := self._earlier_holders(node, needle):
            yield from map(visit.to, holders)
        elif needle.strength and (readers := self._readers_before(node, needle)):
            yield from map(visit.to, readers)
        elif (
            node.step.kind != TOOL
            and self._scene.was_given(node, needle)
            and not any(above.step.kind == TOOL or above.step.arguments is not None for above in scene.above(node))
        ):
            yield Suspect(visit, how.USER_INPUT, f"{needle.quoted} was in its input, and no earlier span made it")
        else:
            makers = [each for each in scene.feeders(node) if each.step.kind != MODEL] or self._siblings_before(node)
            for operand in computed(self._scene, visit, needle, [each.step.output for each in makers]):
                yield from (
                    operand.to(each) for each in makers if operand.needle and operand.needle.is_in(scene.output(each))
                )

    def _direct_sources(self, node: Node, needle: Needle) -> list[Node]:
        scene = self._scene
        sources = []
        for feeder in scene.feeders(node):
            if source := feeder if needle.is_in(scene.output(feeder)) else self._scene.inner_holder(feeder, needle):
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
        return maker.step.outcome != FAILED and not self._scene.was_given(maker, needle)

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
            if not any(self._scene.was_given(each, needle) for each in before):
                yield from map(here.to, holders)
            return
        givers = (
            each for each in scene.above(first) if each.step.kind != MODEL and self._scene.was_given(each, needle)
        )
        if part.type == TEXT and (giver := next(givers, None)):
            yield here.to(giver, made=False)
        elif holders := self._direct_sources(first, needle) or self._earlier_holders(first, needle):
            yield from map(here.to, holders)
        elif part.type == RESULT or part.role not in (SYSTEM, USER):
            source = f"a result of '{part.tool}'" if part.tool else "an earlier turn"
            reason = f"it received {needle.quoted} in {source}, for which there is no span"
            yield Suspect(here, how.TOOL_RESULT, reason, weak=True)
        else:
            place = "instructions" if part.role == SYSTEM else "request"
            yield Suspect(here, how.USER_INPUT, f"{needle.quoted} came with the {place}, and no earlier span made it")


def _is_field_of(needle: Needle, output: object) -> bool:
    return any(piece.phrase == needle.phrase for _, piece in needles_in(output, _MAX_FIELDS))
