"""The keys by which one trace finds another. Only hashes are kept."""

import hashlib
import struct
from collections.abc import Container, Iterator, Sequence

from whyspan.contract import names
from whyspan.dialects.content import as_text, fields, is_distinctive, phrase, words
from whyspan.dialects.hosted import is_hosted
from whyspan.dialects.messages import ASSISTANT, CALL, RESULT, TEXT, USER, Part
from whyspan.dialects.step import MODEL, OK, QUEUED, SUSPENDED, TOOL
from whyspan.graph.flow import HISTORY, MESSAGE, REQUEST, TOOL_RESULT, Flow
from whyspan.graph.node import Node
from whyspan.graph.requests import Request, argument_values, plain_name
from whyspan.graph.tables import MAX_NS, HintRow, KeyRow
from whyspan.graph.trace import Trace
from whyspan.otlp.span import CONSUMER, PRODUCER

# The kinds of hints. The queries that read them spell these too.
GIVEN, RETURNED, SAID, ASKED, RAN, ALONE, PUBLISHED = "given", "returned", "said", "asked", "ran", "alone", "published"
TAIL_WORDS = 5
UNIQUE_ID_CHARACTERS = 12
_TAIL_CHARACTERS = 80
_VALUES_PER_CALL = 4
_CLOCK_SKEW_NS = 60 * 10**9
# Chat Completions and Anthropic's Messages keep no conversation.
_NEVER_CONTINUED = ("chatcmpl", "msg_")
_BLANK_HASH = hashlib.blake2b(digest_size=8)
_INT64 = struct.Struct(">q")


def key_of(*parts: object) -> int:
    return _hashed("\0".join(map(str, parts)))


def _hashed(text: str) -> int:
    state = _BLANK_HASH.copy()
    state.update(text.encode("utf-8", "replace"))
    key: int = _INT64.unpack(state.digest())[0]
    return key


def tail_key(value: object) -> int | None:
    """Stands for a value also where a template has put words before it."""
    text = as_text(value)
    tail = words(text[-_TAIL_CHARACTERS:])
    if len(tail) <= TAIL_WORDS and len(text) > _TAIL_CHARACTERS:  # Its first word may have been cut.
        tail = words(text[-1000:])
    tail = tail[-TAIL_WORDS:]
    return _hashed("\0".join(tail)) if len(tail) >= TAIL_WORDS or is_distinctive(tail) else None


def exchange_key(prompt: Sequence[Part], reply: str) -> int:
    """A reply with the question that it answered, which another conversation is unlikely to repeat."""
    question = next((part.content for part in reversed(prompt) if part[:2] == (USER, TEXT)), "")
    return key_of(question.strip(), reply.strip())


def key_rows(trace: Trace, flow: Flow) -> Iterator[KeyRow]:
    """What the trace offers to others and wants from them. A want is joined to the latest offer before it."""
    for node in trace.order:
        step = node.step
        if step.message_id:
            yield from _message_keys(node)
        if step.kind == MODEL and (step.response_id or step.previous_response_id):
            yield from _response_keys(node, flow)
        if not (session := step.session_id):
            continue
        if node in flow.sources:
            yield from _conversation_keys(node, flow.sources[node], is_last=flow.last_calls[node.scope] is node)
        elif step.kind == TOOL and step.call_id:
            if (last := flow.last_calls.get(node.scope)) and last.span.start_ns <= node.span.start_ns:
                yield _offer(node, TOOL_RESULT, session, step.call_id)
            if node not in flow.asked_by and node.scope is None:
                yield _want(node, REQUEST, session, step.call_id)
        if step.outcome == SUSPENDED and step.graph_step is not None:
            yield _offer(node, names.LINK_TYPE_RESUME, session)
        if step.resumes:
            yield _want(node, names.LINK_TYPE_RESUME, session)
        elif node.scope is None and (rounds := [c.step.graph_step for c in node.children if c.step.graph_step]):
            # A graph that goes on from a checkpoint goes on counting.
            yield _offer(node, names.LINK_TYPE_RESUME, session, max(rounds) + 1)
            if min(rounds) > 1:
                yield _want(node, names.LINK_TYPE_RESUME, session, min(rounds))
    for request in flow.requests.all:
        if (model := request.model) and not request.tool and model.step.session_id and request.call.call_id:
            yield _offer(model, REQUEST, model.step.session_id, request.call.call_id)


def _offer(node: Node, edge_type: str, *parts: object, early_ns: int = 0) -> KeyRow:
    session, time_ns = node.step.session_id, min(node.span.start_ns, MAX_NS) - early_ns
    within = session if parts[0] == session and edge_type != MESSAGE else None
    return KeyRow(node.span.trace_id, node.span.span_id, edge_type, False, key_of(*parts), time_ns, within)


def _want(node: Node, edge_type: str, *parts: object) -> KeyRow:
    return _offer(node, edge_type, *parts)._replace(wanted=True)


def _message_keys(node: Node) -> Iterator[KeyRow]:
    span, parent = node.span, node.parent
    if span.kind == PRODUCER:
        # A retry keeps its id, and only time tells the two apart. Otherwise the consumer's clock may be behind.
        again = parent is not None and parent.step.message_id == node.step.message_id
        yield _offer(node, MESSAGE, node.step.message_id, early_ns=0 if again else _CLOCK_SKEW_NS)
    elif not span.links and not (parent and parent.span.kind == PRODUCER):
        yield _want(node, MESSAGE, node.step.message_id)


def _response_keys(model: Node, flow: Flow) -> Iterator[KeyRow]:
    """A response's id needs no session to be a key."""
    step = model.step
    if step.response_id and not step.response_id.startswith(_NEVER_CONTINUED):
        yield _offer(model, HISTORY, step.response_id)
        last, asked = flow.requests.latest.get(model.scope, (None, []))
        for request in asked if last is model else ():
            if tool := request.tool:
                yield _offer(tool, TOOL_RESULT, step.response_id, tool.step.call_id or request.call.call_id)
    if step.previous_response_id and model not in flow.histories.earlier:
        yield _want(model, HISTORY, step.previous_response_id)
        results = (part for part in step.conversation.prompt if part.type == RESULT)
        yield from (_want(model, TOOL_RESULT, step.previous_response_id, part.call_id) for part in results)


def _conversation_keys(model: Node, sources: Sequence[Sequence[Node]], *, is_last: bool) -> Iterator[KeyRow]:
    session, (prompt, reply) = model.step.session_id, model.step.conversation
    if is_last:
        yield from (_offer(model, HISTORY, session, part.content.strip()) for part in reply if part.type == TEXT)
    if len(prompt) < 2 or any(maker.step.kind == MODEL for makers in reversed(sources) for maker in makers):
        return
    # The last reply from another trace has all before it upstream.
    for part, makers in zip(reversed(prompt), reversed(sources), strict=True):
        if part.type == RESULT and part.call_id and not makers:
            yield _want(model, TOOL_RESULT, session, part.call_id)
        elif part.role == ASSISTANT and part.type in (TEXT, CALL):
            is_text = part.type == TEXT
            yield _want(
                model, HISTORY if is_text else REQUEST, session, part.content.strip() if is_text else part.call_id
            )
            return


def hint_rows(trace: Trace, flow: Flow, linked: Container[str]) -> Iterator[HintRow]:
    """Where to look for a value or a lost piece of this trace, and what in it still waits for another.

    `linked` are the ids of the spans that a link within the trace names.
    """
    models = list(flow.sources)
    for node in trace.order:
        step, span = node.step, node.span
        if step.kind == TOOL:
            yield from _tool_hints(node, asked=node in flow.asked_by)
        elif span.kind == PRODUCER and step.kind != QUEUED and span.span_id not in linked and _is_unconsumed(node):
            yield _hint(node, PUBLISHED, 0)
        if node.parent is None and not node.missing and not span.links:
            yield from (_hint(node, ALONE, key) for key in opening_keys(node, models) if key is not None)
    for model in flow.last_calls.values():
        prompt, reply = model.step.conversation
        yield from (_hint(model, SAID, exchange_key(prompt, part.content)) for part in reply if part.type == TEXT)
    if unanswered := [request for request in flow.requests.all if request.tool is None]:
        yield from _request_hints(unanswered, trace, flow)


def _hint(node: Node, kind: str, key: int, detail: str | None = None, end_ns: int = 0) -> HintRow:
    span = node.span
    start_ns, end_ns = span.start_ns, end_ns or span.end_ns
    if start_ns > MAX_NS or end_ns > MAX_NS:
        start_ns, end_ns = min(start_ns, MAX_NS), min(end_ns, MAX_NS)
    return HintRow(span.trace_id, span.span_id, kind, key, start_ns, end_ns, detail)


def _tool_hints(tool: Node, *, asked: bool) -> Iterator[HintRow]:
    step = tool.step
    if step.arguments is not None:
        given = {as_text(value): None for _, value in fields(step.arguments)}
        for value in given if len(given) <= _VALUES_PER_CALL else sorted(given, key=len)[-_VALUES_PER_CALL:]:
            if (key := tail_key(value)) is not None:
                yield _hint(tool, GIVEN, key)
    if step.result is not None and not tool.children and (key := tail_key(step.result)) is not None:
        yield _hint(tool, RETURNED, key)
    if not asked and step.call_id and len(step.call_id) >= UNIQUE_ID_CHARACTERS:
        yield _hint(tool, RAN, key_of(step.call_id))
    elif tool.parent is None and not tool.span.links:
        yield _hint(tool, RAN, call_key(step.tool, step.arguments))


def call_key(tool: str | None, arguments: object) -> int:
    return key_of(plain_name(tool), *argument_values(arguments))


def opening_keys(root: Node, models: list[Node]) -> set[int | None]:
    """What a trace with no parent was asked, and what it answered."""
    own = [model for model in models if model is root or root.contains(model)]
    if not own or root.step.run_id:
        return set()
    asked = next((part.content for part in reversed(own[0].step.conversation.prompt) if part[:2] == (USER, TEXT)), None)
    return {tail_key(asked), tail_key(own[-1].step.output)}


def _is_unconsumed(producer: Node) -> bool:
    """A span that sends a batch links to those that made its messages, and those are judged in its place."""
    if producer.span.links or producer.step.outcome != OK or not producer.step.publishes:
        return False
    pending = list(producer.children)
    while pending:
        node = pending.pop()
        if node.span.kind in (PRODUCER, CONSUMER) or node.span.resource is not producer.span.resource:
            return False
        pending += node.children
    return True


def _request_hints(unanswered: list[Request], trace: Trace, flow: Flow) -> Iterator[HintRow]:
    """A hint has a `detail`, the tool's name, where the lack of a span is a fault."""
    # An id may be used again, so only a later prompt answers it.
    returned = {
        part.call_id: model.span.start_ns
        for model in flow.sources
        for part in model.step.conversation.prompt
        if part.type == RESULT
    }
    continued = {earlier for later, earlier in flow.histories.earlier.items() if not later.step.previous_response_id}
    traced = {plain_name(node.step.tool) for node in trace.order if node.step.kind == TOOL}
    suspended = any(node.step.outcome == SUSPENDED for node in trace.order)
    trace_end = max(node.span.end_ns for node in trace.order)
    for request in unanswered:
        model, call = request.model, request.call
        if model is None or call.type != CALL or is_hosted(call, model.step):
            continue
        if returned.get(call.call_id, -1) > model.span.start_ns or model in continued:
            # It was answered. Either no tool is traced here, or the framework refused the arguments of one that is.
            is_fault = bool(traced) and plain_name(call.tool) not in traced
        else:
            is_fault = model.parent is not None and not suspended and not _is_output(call, model)
        detail = (call.tool or "a tool") if is_fault and call.tool not in model.step.spanless_tools() else None
        if call.call_id and len(call.call_id) >= UNIQUE_ID_CHARACTERS:
            yield _hint(model, ASKED, key_of(call.call_id), detail, trace_end)
        yield _hint(model, ASKED, call_key(call.tool, call.content), detail, trace_end)


def _is_output(call: Part, model: Node) -> bool:
    """A structured answer is delivered as a call to a tool that does not exist."""
    values = argument_values(call.content)
    for above in (model.parent, model.scope):
        if values and above and above.step.outcome == OK and above.step.result is not None:
            result = phrase(above.step.result)
            if all(value in result for value in values):
                return True
    return False
