"""What one trace's content shows: its derived edges, and the findings about how its agents behaved."""

import re
from collections.abc import Hashable, Iterator
from functools import lru_cache
from operator import attrgetter

from whyspan.dialects.content import as_text
from whyspan.dialects.messages import OMITTED
from whyspan.dialects.models import requests_a_deployment
from whyspan.dialects.step import MODEL, OK
from whyspan.graph.control import graph_edges, handoffs, retries
from whyspan.graph.flow import SAME_CALL, Flow
from whyspan.graph.loops import REPEATS, find_loops, step_limits
from whyspan.graph.node import Node
from whyspan.graph.tables import DERIVED, END, START, EdgeRow, NoteRow
from whyspan.graph.trace import Trace

# A provider answers an alias with one of its dated or numbered releases.
_RELEASE = re.compile(
    r"(?:[-@:_](?:\d{4}-\d\d-\d\d|\d\d-\d\d(?:\d\d)?|\d{3,8}|v\d+(?::\d+)?|latest|preview|exp)|\[\w+\])+$"
)
_VENDOR = re.compile(r"^(?:.*/|(?:[a-z]+[.:])+(?=[a-z]{3}))")


class Behaviour:
    def __init__(self, trace: Trace, flow: Flow | None = None) -> None:
        """`flow` may cover more traces than this one."""
        self._trace = trace
        self.nodes = sorted(trace.order, key=attrgetter("span.start_ns"))
        self.flow = flow or Flow(self.nodes)
        self.handoffs = list(handoffs(self.nodes, self.flow))
        self.step_limits = step_limits(self.nodes)
        self.loops = find_loops(self.nodes, self.flow, self.handoffs, limited=bool(self.step_limits))

    def edges(self) -> Iterator[EdgeRow]:
        tried_again = retries(self.nodes) if self._trace.has_failure else ()
        for edge in (*self.flow.edges, *self.handoffs, *graph_edges(self.nodes), *tried_again):
            yield edge.row()
        for call, duplicate in self._trace.duplicates:
            yield EdgeRow(*duplicate.span.key, *call.span.key, SAME_CALL, DERIVED, START, START, call.step.call_id)
            yield EdgeRow(*call.span.key, *duplicate.span.key, SAME_CALL, DERIVED, END, END, call.step.call_id)

    def notes(self) -> Iterator[NoteRow]:
        for loop in self.loops:
            # The next answer may yet differ, for as long as the agent's own span has not arrived.
            yield loop.turns[0].note("loop", loop.description, waits=loop.turns[0].cut_off)
        for node in self.step_limits:
            limit = node.step.error or f"it used all {node.step.max_steps}"
            yield node.note("step_limit", f"'{node.label}' stopped at its limit of steps: {limit[:120]}")
        yield from self._repeated_states()
        yield from self._model_notes()

    def _repeated_states(self) -> Iterator[NoteRow]:
        visits: dict[Hashable, list[Node]] = {}
        for node in self.nodes:
            step = node.step
            if step.outcome != OK:
                continue
            if step.graph_step is not None and step.arguments is not None:
                state: Hashable = (node.parent, node.span.name, hash(as_text(step.arguments)))
                enough = 2
            elif step.kind == MODEL and node in self.flow.sources and (prompt := step.conversation.prompt):
                # Asking twice is sampling. Asking again after the same answer is not.
                # An embedding has no reply, and no state.
                if OMITTED in (prompt[0].type, prompt[-1].type) or not step.conversation.reply:
                    continue
                state = (node.scope, step.previous_response_id, len(prompt), as_text(prompt[-1].content))
                enough = REPEATS
            else:
                continue
            earlier = visits.setdefault(state, [])
            if not earlier or (earlier[-1].ended_before(node) and _another_round(earlier[-1], node)):
                earlier.append(node)
                if len(earlier) == enough:
                    message = f"'{node.label}' began again from the state that it had in span {earlier[0].span.span_id}"
                    yield node.note("repeated_state", message)

    def _model_notes(self) -> Iterator[NoteRow]:
        """One for each fault in the trace, however many calls have it."""
        seen = set()
        for node in self.nodes:
            step = node.step
            # A name that the SDK's limit dropped was given, and `doctor` reports the limit.
            if step.kind != MODEL or (not step.model and node.span.dropped_attributes):
                continue
            excused = step.model != step.requested_model and (step.routing_reason or requests_a_deployment(step))
            if (step.model and excused) or (fault := (step.model, step.requested_model)) in seen:
                continue
            seen.add(fault)
            if not step.model:
                yield node.note("unknown_model", f"model call '{node.span.name}' does not say which model it used")
            elif step.requested_model and _family(step.model) != _family(step.requested_model):
                message = f"'{node.span.name}' asked for {step.requested_model}, and {step.model} answered"
                yield node.note("model_mismatch", message)


def _another_round(earlier: Node, later: Node) -> bool:
    if later.step.kind == MODEL:
        return (
            later.step.conversation.prompt == earlier.step.conversation.prompt
            and later.step.output == earlier.step.output
        )
    return later.step.graph_step != earlier.step.graph_step


@lru_cache(maxsize=1024)
def _family(model: str) -> str:
    return _RELEASE.sub("", _VENDOR.sub("", model.lower())).replace(".", "-").removesuffix("-0")
