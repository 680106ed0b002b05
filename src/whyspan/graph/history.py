"""Puts back what a model was given and its span does not hold: history kept by the provider, or lost to a limit."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from whyspan.dialects.content import as_text
from whyspan.dialects.messages import OMITTED, RESULT, SYSTEM, TOOL_ROLE, Part
from whyspan.dialects.step import AGENT
from whyspan.graph.node import Node

_LOOK_BACK = 16


class Entry(NamedTuple):
    """A part of a prompt."""

    part: Part
    makers: Sequence[Node]
    is_assumed: bool = False


_UNKNOWN = Entry(Part("", OMITTED, None), ())


class Histories:
    """Give it calls in the order of their starts. A prompt is put together only when it is asked for."""

    def __init__(self, sources: Mapping[Node, Sequence[Sequence[Node]]]) -> None:
        self.earlier: dict[Node, Node] = {}
        """For a call whose recorded prompt is incomplete, the call whose conversation it continues."""
        self._sources = sources
        self._by_response: dict[str, Node] = {}
        self._by_scope: dict[Node | None, list[Node]] = {}
        self._tools: dict[Node, list[Node]] = {}
        self._prompts: dict[Node, list[Entry]] = {}

    def add_tool(self, tool: Node, asker: Node) -> None:
        self._tools.setdefault(asker, []).append(tool)

    def add_model(self, model: Node, last_seen: Node | None) -> Node | None:
        """Returns the call that it continues. `last_seen` is the latest of which its recorded prompt shows anything."""
        step, earlier = model.step, None
        prompt, reply = step.conversation
        if step.previous_response_id:
            earlier = self._by_response.get(step.previous_response_id)
        elif prompt and prompt[-1].type == OMITTED:
            earlier = self._call_before(model) or last_seen
        elif _lacks_its_start(prompt):
            earlier = last_seen
        if earlier:
            self.earlier[model] = earlier
        if step.response_id:
            self._by_response[step.response_id] = model
        if reply:
            self._by_scope.setdefault(model.scope, []).append(model)
        return earlier

    def lost_results(self, model: Node) -> list[Node]:
        """The tools that ran between a call and the one that it continues. A provider's history holds none of them."""
        earlier = None if model.step.previous_response_id else self.earlier.get(model)
        return [tool for tool in self._tools.get(earlier, ()) if tool.ended_before(model)] if earlier else []

    def prompt(self, model: Node) -> list[Entry]:
        """What was recorded, and what is missing in its place. A part marks any gap that may still hide something."""
        pending = [model]
        while pending[-1] not in self._prompts and pending[-1] in self.earlier:
            pending.append(self.earlier[pending[-1]])
        for each in reversed(pending):
            if each not in self._prompts:
                self._prompts[each] = self._restored(each)
        return self._prompts[model]

    def _restored(self, model: Node) -> list[Entry]:
        step = model.step
        parts = step.conversation.prompt
        recorded = list(map(Entry, parts, self._sources.get(model) or [()] * len(parts)))
        if not (earlier := self.earlier.get(model)):
            return [_UNKNOWN, *recorded] if step.previous_response_id or _lacks_its_start(parts) else recorded
        before = [*self._prompts[earlier], *self._turn(earlier, model)]
        if step.previous_response_id:
            instructions = [entry for entry in recorded if entry.part.role == SYSTEM]
            held = {_identity(entry) for entry in recorded if entry.makers}
            kept = (each for each in before if not (instructions and each.part.role == SYSTEM))
            kept = (each for each in kept if not held or _identity(each) not in held)
            return [*instructions, *kept, *(entry for entry in recorded if entry.part.role != SYSTEM)]
        is_cut = parts[-1].type == OMITTED
        # The last part before a cut may be incomplete. What came from no span was cut from the earlier prompt too.
        held = set(map(_identity, recorded[:-2] if is_cut else recorded))
        lost = {_identity(each): each for each in before if each.makers or not is_cut}
        restored = [Entry(each.part, each.makers, True) for key, each in lost.items() if key not in held]
        return [*recorded, *restored] if is_cut else [*restored, *recorded]

    def _turn(self, earlier: Node, model: Node) -> Iterator[Entry]:
        for part in earlier.step.conversation.reply:
            yield Entry(part, () if part.type == RESULT else (earlier,))
        for tool in self.lost_results(model):
            step = tool.step
            result = step.error if step.result is None else step.result
            yield Entry(Part(TOOL_ROLE, RESULT, result, step.call_id, step.tool), (tool,))

    def _call_before(self, model: Node) -> Node | None:
        """It takes two of three signs: one agent made both calls, their prompts begin alike, and tools ran between."""
        if model.scope is None:
            return None
        recent = self._by_scope.get(model.scope, [])[-_LOOK_BACK:]
        for call in (each for each in reversed(recent) if each.ended_before(model)):
            ran_tools = any(tool.ended_before(model) for tool in self._tools.get(call, ()))
            given, now = call.step.input_tokens, model.step.input_tokens
            may_have_grown = ran_tools or not (given and now) or given < now
            if may_have_grown and (model.scope.step.kind == AGENT) + _begin_alike(call, model) + ran_tools >= 2:
                # Of conversations that run side by side, nothing shows which this is.
                rivals = (each for each in recent if each is not call and _begin_alike(each, model))
                return call if all(each.ended_before(call) or call.ended_before(each) for each in rivals) else None
        return None


def _lacks_its_start(prompt: Sequence[Part]) -> bool:
    """Where a provider keeps the history, a prompt opens with a result, and most spans say no more than that."""
    for part in prompt:
        if part.role != SYSTEM:
            return part.type == OMITTED or (part.type == RESULT and part.call_id is not None)
    return False


def _begin_alike(earlier: Node, later: Node) -> bool:
    first, second = (
        [as_text(part.content) for part in node.step.conversation.prompt if part.type != OMITTED]
        for node in (earlier, later)
    )
    return all(one.startswith(other) or other.startswith(one) for one, other in zip(first, second, strict=False))


def _identity(entry: Entry) -> Hashable:
    part = entry.part
    if entry.makers and part.type == RESULT:
        return entry.makers[0]
    return part.role, part.type, part.call_id, part.tool, as_text(part.content), *entry.makers
