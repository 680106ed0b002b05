"""Derives from content what fed what: calls asked for, and results and messages carried into later inputs."""

from collections.abc import Hashable, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple, TypeVar

from whyspan.dialects.content import as_text
from whyspan.dialects.messages import ASSISTANT, CALL, OMITTED, REASONING, RESULT, TEXT, Part
from whyspan.dialects.step import AGENT, BOOKKEEPING, FAILED, MODEL, OTHER, TOOL
from whyspan.graph.carried import Results
from whyspan.graph.history import Histories
from whyspan.graph.node import Node
from whyspan.graph.requests import Request, Requests
from whyspan.graph.tables import ASSUMED, DERIVED, END, START, EdgeRow

# The types of derived edges, beside `retry`, `resume` and `state`, which links have too.
REQUEST, TOOL_RESULT, HISTORY, CARRIED = "request", "result", "history", "carried"
HANDOFF, GRAPH, MESSAGE, SAME_CALL = "handoff", "graph", "message", "same_call"

_MAX_PLAIN_INPUT_CHARACTERS = 4000
_MAX_DETAIL_CHARACTERS = 100
_BY_START = attrgetter("span.start_ns", "span.span_id")
_Item = TypeVar("_Item")


class Derived(NamedTuple):
    cause: Node
    effect: Node
    type: str
    detail: str | None = None
    is_assumed: bool = False

    def row(self, evidence: str = DERIVED) -> EdgeRow:
        # A streaming call is still open while the tools that it asked for run.
        leaves = START if self.cause.contains(self.effect) else END
        detail = self.detail and self.detail[:_MAX_DETAIL_CHARACTERS]
        evidence = ASSUMED if self.is_assumed else evidence
        effect, cause = self.effect.span, self.cause.span
        return EdgeRow(
            effect.trace_id, effect.span_id, cause.trace_id, cause.span_id, self.type, evidence, leaves, START, detail
        )


class Flow:
    """Over spans among which content is a key: one trace, one session, or traces that declared edges join."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.edges: list[Derived] = []
        self.requests = Requests()
        self.asked_by: dict[Node, Node] = {}
        self.sources: dict[Node, list[Sequence[Node]]] = {}
        """For each model call, the spans that made each part of its prompt."""
        self.last_calls: dict[Node | None, Node] = {}
        """Each agent's last model call."""
        self.histories = Histories(self.sources)
        self._previous: dict[Node, Node | None] = {}
        self._received: dict[Node, dict[Node, str]] = {}
        self._replies: dict[str, list[Node]] = {}
        self._results = Results()
        ordered = sorted(filter(_has_content, nodes), key=attrgetter("span.start_ns", "first"))
        # One kind of work at a time is quicker.
        conversations = {node: node.step.conversation for node in ordered if node.step.kind == MODEL}
        for node in ordered:
            step = node.step
            if step.kind == MODEL:
                self._read_model(node, *conversations[node])
            elif step.kind in (TOOL, AGENT) and (asked := self.requests.answer(node)):
                self.asked_by[node] = asked[0]
                self.histories.add_tool(node, asked[0])
                self.edges.append(Derived(asked[0], node, REQUEST, asked[1]))
            elif step.arguments is not None and step.graph_step is None:
                self._read_arguments(node)
            if step.kind == MODEL or step.result is not None or (step.outcome == FAILED and step.kind == TOOL):
                # What a model asked for comes back whole. The program that calls a retriever lays out each document.
                self._results.offer(node, by_passage=step.kind == TOOL and node not in self.asked_by)

    def _read_arguments(self, node: Node) -> None:
        if node.step.kind == OTHER and len(as_text(node.step.arguments)) > _MAX_PLAIN_INPUT_CHARACTERS:
            return
        for maker in dict.fromkeys(self._results.makers(key, node)[-1] for key in self._results.within_arguments(node)):
            if not maker.contains(node) and not _is_handed_down(node):
                self.edges.append(Derived(maker, node, CARRIED))

    def _read_model(self, model: Node, prompt: list[Part], reply: list[Part]) -> None:
        sources: list[Sequence[Node]] = []
        received: dict[Node, str] = {}
        previous = None
        if last := self.last_calls.get(model.scope):
            begun = last.step.conversation.prompt
            if len(begun) < len(prompt) and prompt[: len(begun)] == begun:
                sources, received, previous = list(self.sources[last]), dict(self._received[last]), self._previous[last]
        used: dict[Hashable, int] = {}
        for kind, makers in [self._makers(part, model, used) for part in prompt[len(sources) :][::-1]][::-1]:
            sources.append(makers)
            for maker in makers:
                received[maker] = kind
                if maker.step.kind == MODEL and (not previous or maker.span.start_ns > previous.span.start_ns):
                    previous = maker
        unrecorded = self._unrecorded(model, received, previous)
        received |= unrecorded
        previous = self.histories.earlier.get(model, previous)
        self.sources[model], self._received[model], self._previous[model] = sources, received, previous
        self.last_calls[model.scope] = model
        if received:
            # What an earlier call in this prompt had received is upstream already, so a long history costs few edges.
            new = received.keys() - self._received[previous].keys() if previous else received.keys()
            named = model.step.previous_response_id
            for maker in sorted(new, key=_BY_START):
                if not maker.contains(model):
                    is_assumed = maker in unrecorded and not named
                    self.edges.append(Derived(maker, model, received[maker], maker.step.call_id or named, is_assumed))
        self.requests.add_model(model)
        for part in reply:
            if part.type == TEXT:
                self._replies.setdefault(part.content.strip(), []).append(model)

    def _unrecorded(self, model: Node, received: dict[Node, str], previous: Node | None) -> dict[Node, str]:
        """The call that it continues and that call's tools, as far as its recorded prompt does not show them."""
        last_seen = previous or next(filter(None, map(self.asked_by.get, reversed(received))), None)
        if not (earlier := self.histories.add_model(model, last_seen)):
            return {}
        causes = {earlier: HISTORY, **dict.fromkeys(self.histories.lost_results(model), TOOL_RESULT)}
        return {cause: kind for cause, kind in causes.items() if cause not in received}

    def _request(self, part: Part, model: Node, used: dict[Hashable, int]) -> Request | None:
        """An id that is used once is a key. Otherwise content decides, and failing that the order."""
        alike, key = self.requests.like(part, model.scope), (part.type, part.call_id or part.tool)
        place = used[key] = used.get(key, 0) + 1
        if not alike or (len(alike) == 1 and place == 1):
            return alike[0] if alike else None
        content, same = self.requests.with_content(part, model.scope)
        return _next_back(same, content, used) or (alike[-place] if place <= len(alike) else None)

    def _makers(self, part: Part, model: Node, used: dict[Hashable, int]) -> tuple[str, Sequence[Node]]:
        if part.type in (REASONING, OMITTED):
            return HISTORY, ()
        if part.type != TEXT:
            request = self._request(part, model, used)
            maker = request and (request.model if part.type == CALL else request.tool)
            if maker or part.type == CALL:
                return TOOL_RESULT if part.type == RESULT else HISTORY, [maker] if maker else ()
        elif part.role == ASSISTANT and (speakers := self._replies.get(part.content.strip())):
            own = speakers if len(speakers) == 1 else [each for each in speakers if each.scope is model.scope]
            speaker = _next_back(own or speakers, part.content, used)
            if speaker and speaker.ended_before(model):
                return HISTORY, [speaker]
        if not (keys := self._results.within(as_text(part.content), model)):
            return CARRIED, ()
        makers = (_next_back(self._results.makers(key, model), key, used) for key in keys)
        return CARRIED, [maker for maker in dict.fromkeys(makers) if maker]


def _next_back(items: Sequence[_Item], key: Hashable, used: dict[Hashable, int]) -> _Item | None:
    """Read from its end, a prompt's repeats of one key stand for that key's spans, from the latest back."""
    if len(items) < 2:
        return items[0] if items else None
    used[key] = used.get(key, 0) + 1
    return items[-used[key]] if used[key] <= len(items) else None


def _has_content(node: Node) -> bool:
    step = node.step
    if step.kind == MODEL:
        return step.read_messages is not None
    return step.kind == TOOL or (
        (step.kind == AGENT or step.arguments is not None or step.result is not None) and step.kind != BOOKKEEPING
    )


def _is_handed_down(node: Node) -> bool:
    return node.parent is not None and node.parent.step.arguments == node.step.arguments
