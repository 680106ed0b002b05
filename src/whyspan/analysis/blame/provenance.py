"""Walks a value upstream, hop by hop, to each span that made it without having been given it."""

from whyspan.analysis import explanation as how
from whyspan.analysis.blame.derivations import built, computed
from whyspan.analysis.blame.elsewhere import Elsewhere
from whyspan.analysis.blame.givers import Givers
from whyspan.analysis.blame.scene import Scene, operation_on_state
from whyspan.analysis.blame.signs import swallowed_error
from whyspan.analysis.blame.trail import Found, Suspect, Visit
from whyspan.analysis.blame.values import (
    Needle,
    needles_in,
    paraphrased_from,
    pieces_of,
)
from whyspan.contract import names
from whyspan.dialects.messages import ASSISTANT, RESULT, SYSTEM
from whyspan.dialects.step import MODEL, TOOL
from whyspan.graph.trace import Node

_MAX_VISITS = 10_000
_MAX_INPUTS = 2000


class Tracer:
    def __init__(self, scene: Scene, elsewhere: Elsewhere) -> None:
        self._scene = scene
        self._elsewhere = elsewhere
        self._givers = Givers(scene)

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
            found = list(self._made(visit, needle) if visit.made else self._givers.of(visit, needle))
            origins += (item for item in found if isinstance(item, Suspect))
            pending += (item for item in reversed(found) if isinstance(item, Visit))
        if pending:
            self._scene.limitations[f"A value was followed for {_MAX_VISITS:,} steps, and no further."] = None
        return origins

    def _made(self, visit: Visit, needle: Needle) -> Found:
        node, scene = visit.node, self._scene
        if operation := operation_on_state(node):
            yield from self._through_state(visit, needle, is_read=operation == names.RESOURCE_OPERATION_READ)
        elif node.step.kind != MODEL and (inner := self._scene.inner_holder(node, needle)):
            yield visit.to(inner)
        elif self._scene.was_given(node, needle):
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
        return is_open and (
            needle.is_in(self._scene.output(feeder)) or self._scene.inner_holder(feeder, needle) is not None
        )

    def _may_have_read(self, node: Node, needle: Needle) -> bool:
        """A read that records no value, of a write that was made with this one."""
        if operation_on_state(node) != names.RESOURCE_OPERATION_READ or node.step.result is not None:
            return False
        writers = (each for write in self._scene.feeders(node, names.LINK_TYPE_STATE) for each in (write, write.parent))
        return any(
            each and (self._scene.was_given(each, needle) or needle.is_in(self._scene.output(each))) for each in writers
        )

    def _through_state(self, visit: Visit, needle: Needle, *, is_read: bool) -> Found:
        node = visit.node
        uri = node.span.attributes.get(names.RESOURCE_URI)
        if is_read:
            writes = self._scene.feeders(node, names.LINK_TYPE_STATE)
            yield from map(visit.to, writes)
            if not writes:
                yield Suspect(
                    visit, how.SHARED_STATE, f"it read {needle.quoted} from {uri}, and no write of that is known"
                )
        elif sources := list(self._givers.of(visit, needle)):
            yield from sources
        elif (owner := node.parent) and needle.is_in(self._scene.output(owner)):
            yield visit.to(owner)
        else:
            yield Suspect(visit, how.SHARED_STATE, f"it wrote {needle.quoted} to {uri}")

    def _returned_by_tool(self, visit: Visit, needle: Needle) -> Found:
        tool = visit.node
        if stray := self._elsewhere.stray_with(tool, needle):
            yield visit.to(stray)
        elif writer := self._elsewhere.writer_of(tool, needle):
            yield visit.to(writer, made=False)
            yield Suspect(visit, how.SHARED_STATE, f"it read {needle.quoted} from a store", score=-25, weak=True)
        elif inner := [piece for piece in pieces_of(needle.text) if self._scene.inner_holder(tool, piece)]:
            yield from (visit.to(tool, piece) for piece in inner)
        else:
            operands = [
                *computed(self._scene, visit, needle, [tool.step.arguments]),
                *built(visit, needle, [tool.step.arguments]),
            ]
            yield from operands
            given = "its arguments were not recorded" if tool.step.arguments is None else "was not given it"
            reason = f"it returned {needle.quoted}, and {given}"
            yield Suspect(visit, how.TOOL_RESULT, reason, score=-10 if operands else 0, weak=bool(operands))

    def _written_by_model(self, visit: Visit, needle: Needle) -> Found:
        model, scene = visit.node, self._scene
        prompt = [part for part in model.step.conversation.prompt if part.role != ASSISTANT]
        if not prompt:
            yield visit.to(model, made=False)
            yield Suspect(
                visit, how.INVENTED_VALUE, f"it wrote {needle.quoted}, and its prompt was not recorded", -30, True
            )
            return
        sources = [visit.to(model, piece) for piece in _pieces_within(needle)]
        sources += computed(scene, visit, needle, [part.content for part in prompt if part.role != SYSTEM])
        sources += built(visit, needle, [part.content for part in prompt if part.type == RESULT])
        for part in prompt if needle.is_prose else ():
            if original := paraphrased_from(needle, scene.content(part.content)):
                sources.append(visit.to(model, original, made=False, change=f"'{model.label}' reworded it"))
        yield from sources
        if sources:
            yield Suspect(visit, how.TRANSFORM, f"it made {needle.quoted} from what its prompt held", weak=True)
        else:
            is_cut = bool(model.span.dropped_attributes or model.span.dropped_events)
            reason = f"it wrote {needle.quoted}, which is in none of its inputs" + " that were recorded" * is_cut
            yield Suspect(visit, how.INVENTED_VALUE, reason, weak=is_cut)

    def _transformed(self, visit: Visit, needle: Needle) -> Found:
        node, scene = visit.node, self._scene
        if pieces := _pieces_within(needle):
            yield from (visit.to(node, piece) for piece in pieces)
            return
        makers = [*scene.below(node), *scene.feeders(node)][:_MAX_INPUTS]
        inputs = [node.step.arguments, *(maker.step.output for maker in makers)]
        found: list[Visit | Suspect] = list(computed(self._scene, visit, needle, inputs))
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
        reason = f"it made {needle.quoted}" + (" from its inputs" if found else ", and no input of it is known")
        yield Suspect(visit, how.TRANSFORM, reason, score=0 if found else 10, weak=bool(found))


def _pieces_within(needle: Needle) -> list[Needle]:
    return [piece for piece in pieces_of(needle.text) if piece.phrase != needle.phrase] if needle.is_prose else []
