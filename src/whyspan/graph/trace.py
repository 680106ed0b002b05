"""One trace as a tree of steps, with a placeholder for each absent parent."""

from collections.abc import Sequence
from operator import attrgetter

from whyspan.contract import names
from whyspan.dialects import identity
from whyspan.dialects.prices import estimate_cost
from whyspan.dialects.reader import read_step
from whyspan.dialects.step import AGENT, FAILED, MARKER, QUEUED, RUN, TOOL, Step
from whyspan.graph.duplicates import merge_duplicates
from whyspan.graph.node import Node
from whyspan.otlp.span import Span

MISSING = "missing"
MISSING_NAME = "(missing span)"


class Trace:
    """The result does not depend on the order of `spans`, which must not repeat."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self.id = spans[0].trace_id
        by_time = sorted(spans, key=attrgetter("start_ns", "span_id"))
        self.nodes = {span.span_id: Node(span, read_step(span)) for span in by_time}
        self.has_parent_loop = False
        for node in list(self.nodes.values()):
            if parent_id := node.span.parent_span_id:
                _attach(node, self.nodes.get(parent_id) or self.add_placeholder(parent_id, node))
        self.phases = [node for node in self.nodes.values() if node.step.kind in (QUEUED, MARKER, RUN)]
        self.attempts: dict[str | None, list[Node]] = {}
        """Run spans by run id, with a placeholder for each that a marker names and that has not arrived."""
        if self.phases:
            self._complete_runs()
        self.order = self._walk()
        """Parents before their children, and siblings by start."""
        self.duplicates = merge_duplicates(self.order)
        self.has_failure = any(node.step.outcome == FAILED for node in self.order)
        self._inherit()
        self._count_usage_once()

    def add_placeholder(self, span_id: str, witness: Node) -> Node:
        seen = witness.span
        span = Span(
            self.id, span_id, name=MISSING_NAME, start_ns=seen.start_ns, resource=seen.resource, scope=seen.scope
        )
        self.nodes[span_id] = Node(span, Step(span, MISSING, outcome=MISSING), missing=True)
        return self.nodes[span_id]

    def release(self) -> None:
        """Call it last. With no cycles its memory is reused at once, while it is still in the processor's cache."""
        for node in self.order:
            node.children.clear()

    def _complete_runs(self) -> None:
        for node in self.phases:
            node.step.run_id = node.step.run_id or _run_id_of_neighbours(node)
        for node in self.phases:
            node.step.run_id = node.step.run_id or _run_id_of_neighbours(node) or node.span.span_id
            if node.step.kind == MARKER and node.parent and node.parent.step.kind not in (RUN, QUEUED):
                _draw_run_from_marker(node.parent, node)
        for node in self.nodes.values():
            if node.step.kind == RUN:
                self.attempts.setdefault(node.step.run_id, []).append(node)
        for node in self.nodes.values():
            if node.step.kind == MISSING:
                stamped = (child.step for child in node.children if child.step.kind not in (QUEUED, RUN))
                node.step.run_id = next((step.run_id for step in stamped if step.run_id), None)
                owners = self.attempts.get(node.step.run_id, [])
                if len(owners) == 1 and owners[0].missing:
                    _attach(node, owners[0])

    def _walk(self) -> list[Node]:
        order: list[Node] = []
        for node in self.nodes.values():
            if node.parent is None:
                _descend(node, order)
        if len(order) < len(self.nodes):
            self.has_parent_loop = True
            for node in self.nodes.values():
                if node.first < 0:
                    _descend(node, order)
        for node in reversed(order):
            if (parent := node.parent) and parent.first < node.first and parent.last < node.last:
                parent.last = node.last
        return order

    def _inherit(self) -> None:
        for node in self.order:
            identity.inherit(node.step, node.parent.step if node.parent else None)
            if parent := node.parent:
                step, above = node.step, parent.step
                node.scope = parent if above.kind in (AGENT, RUN, TOOL) else parent.scope or parent
                node.cut_off = parent.cut_off or (parent.missing and not node.has_remote_parent)
                if step.kind not in (QUEUED, MARKER, RUN) and above.kind != QUEUED:
                    step.run_id = above.run_id or step.run_id
                    step.agent = step.agent or above.agent
                if step.session_id is None or (above.run_id and names.SESSION_ID not in node.span.attributes):
                    step.session_id = above.session_id or step.session_id

    def _count_usage_once(self) -> None:
        """Wrappers repeat or sum the usage of the calls below them, so only the lowest figures are kept."""
        tokens_below: set[Node | None] = set()
        cost_below: set[Node | None] = set()
        for node in reversed(self.order):
            step = node.step
            if node in tokens_below:
                step.input_tokens = step.output_tokens = None
            if node in cost_below:
                step.cost = step.cost_source = None
            if node in tokens_below or step.input_tokens is not None or step.output_tokens is not None:
                tokens_below.add(node.parent)
            if node in cost_below or step.cost is not None:
                cost_below.add(node.parent)

    def estimate_costs(self) -> set[Node | None]:
        """Only where no span at or above a call reports what it cost. Returns the nodes for which one does."""
        reported: set[Node | None] = set()
        for node in self.order:
            if node.step.cost is not None or node.parent in reported:
                reported.add(node)
            elif node.step.model:
                estimate_cost(node.step)
        return reported


def _attach(child: Node, parent: Node) -> None:
    child.parent = parent
    parent.children.append(child)


def _descend(root: Node, order: list[Node]) -> None:
    stack = [root]
    while stack:
        node = stack.pop()
        if node.first < 0:
            node.first = node.last = len(order)
            order.append(node)
            stack += node.children[::-1]


def _run_id_of_neighbours(node: Node) -> str | None:
    """A phase that lacks its run id is one fault, and must not split its run in two."""
    pairs = {(QUEUED, RUN), (RUN, MARKER)}
    near = [child for child in node.children if (node.step.kind, child.step.kind) in pairs]
    if node.parent and (node.parent.step.kind, node.step.kind) in pairs:
        near.append(node.parent)
    if node.step.kind == MARKER and node.parent and node.parent.missing:
        near += [child for child in node.parent.children if child.step.kind not in (QUEUED, RUN)]
    return next((other.step.run_id for other in near if other.step.run_id), None)


def _draw_run_from_marker(run: Node, marker: Node) -> None:
    run.step.run_id, run.step.session_id = marker.step.run_id, marker.step.session_id
    if run.missing:
        run.step.kind = RUN
        run.span.name = f"run {marker.span.attributes.get(names.RUN_LABEL) or marker.step.run_id}"
        run.span.links = marker.span.links
