"""OpenTelemetry's GenAI convention, old and new, in attributes and in events. Pydantic AI and Strands speak it."""

import re
from functools import lru_cache, partial
from typing import Any

from whyspan.dialects.content import as_text, decoded, mapping, recorded
from whyspan.dialects.fields import first_of
from whyspan.dialects.messages import (
    ASSISTANT,
    DROPPED,
    SYSTEM,
    TEXT,
    USER,
    Conversation,
    Part,
    parse_flattened,
    parse_messages,
    unflatten,
    unwrapped,
)
from whyspan.dialects.models import stated
from whyspan.dialects.step import AGENT, MODEL, TOOL, Step, count, text
from whyspan.otlp.span import Attributes, Scope, Span

FIELDS = {
    "session_id": ("gen_ai.conversation.id",),
    "response_id": ("gen_ai.response.id",),
    "previous_response_id": ("gen_ai.request.previous_response.id", "gen_ai.request.previous_response_id"),
    # The third is that of Semantic Kernel's earlier releases.
    "input_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "gen_ai.response.prompt_tokens"),
    "output_tokens": (
        *("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "gen_ai.response.completion_tokens"),
    ),
    "call_id": ("gen_ai.tool.call.id", "gen_ai.tool.call_id"),
    "arguments": ("gen_ai.tool.call.arguments", "tool_arguments", "gen_ai.tool.input"),
    "result": ("gen_ai.tool.call.result", "tool_response", "gen_ai.tool.output"),
}
_KINDS = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "embeddings", "llm_call"), MODEL),
    # Semantic Kernel's names.
    **dict.fromkeys(("chat.completions", "chat.streaming_completions", "text_completions"), MODEL),
    **dict.fromkeys(("text.completions", "text.streaming_completions"), MODEL),
    **dict.fromkeys(("execute_tool", "tool_call", "retrieval"), TOOL),
    **dict.fromkeys(("invoke_agent", "agent_call"), AGENT),
}
_MARKERS = frozenset(
    f"gen_ai.{name}"
    for name in (
        *("operation.name", "system", "provider.name", "request.model", "response.model", "tool.name", "agent.name"),
        *("conversation.id", "usage.input_tokens", "usage.output_tokens", "usage.prompt_tokens"),
        *("input.messages", "prompt.0.role", "completion.0.role", "retrieval.query.text", "retrieval.documents"),
    )
)
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in (SYSTEM, USER, ASSISTANT, "tool")}
_DETAILS_EVENT = "gen_ai.client.inference.operation.details"
_CONTENT = frozenset(
    (
        *("gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.prompt", "gen_ai.completion", "events"),
        *("gen_ai.prompt.0.role", "gen_ai.prompt.0.content", "gen_ai.completion.0.role", "gen_ai.completion.0.content"),
        *("gen_ai.request.messages", "gen_ai.response.text", "gen_ai.response.tool_calls"),  # Sentry's.
    )
)
_FLATTENED = re.compile(r"gen_ai\.(?:prompt|completion)\.\d")
# Such a count is a share of the cached tokens, or no count of them at all.
_NOT_THE_CACHE = re.compile(
    r"audio|image|text|video|ephemeral|\d[mh]|miss|(?:un|non?)[._]?cache|cost|rat(?:e|io)\b|output"
)
_SETTINGS = {
    "whyspan": "capture=True on whyspan.step, and give it the input and the output",
    "pydantic-ai": "InstrumentationSettings(include_content=True)",
    "semantic_kernel.utils.telemetry.model_diagnostics.decorators": (
        "SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true"
    ),
    "strands.telemetry.tracer": "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_unredacted_attributes=gen_ai.*",
}
# `true` is refused by opentelemetry-util-genai. Without the opt-in, its older releases send content as logs.
STANDARD_SETTING = (
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"
    " and OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"
)
OPENLLMETRY_SETTING = "TRACELOOP_TRACE_CONTENT=true"


def recognises(span: Span) -> bool:
    return not span.attributes.keys().isdisjoint(_MARKERS) or _lost_its_first_messages(span)


def _lost_its_first_messages(span: Span) -> bool:
    return bool(span.dropped_attributes) and any(map(_FLATTENED.match, span.attributes))


def read(step: Step) -> None:
    span, get = step.span, step.span.attributes.get
    step.requested_model = text(get("gen_ai.request.model"))
    step.model = stated(get("gen_ai.response.model")) or step.requested_model
    step.tool = text(get("gen_ai.tool.name"))
    if operation := text(get("gen_ai.operation.name")):
        step.kind = _KINDS.get(operation, step.kind)
    elif get("gen_ai.retrieval.query.text") or get("gen_ai.retrieval.documents"):
        step.kind, operation = TOOL, "retrieval"
    elif step.tool or step.model or get("gen_ai.completion.0.role") or _lost_its_first_messages(span):
        step.kind = TOOL if step.tool else MODEL
    step.agent = text(get("gen_ai.agent.name"))
    step.session_id = text(first_of(span.attributes, FIELDS["session_id"]))
    step.capture_setting = _capture_setting(span.scope)
    if step.kind == TOOL:
        _read_tool(step)
        if operation == "retrieval":
            _read_retrieval(step)
        return
    _read_usage(step)
    if not step.host:
        step.read_address(get("gen_ai.openai.api_base"))  # OpenLLMetry's.
    step.response_id = stated(first_of(span.attributes, FIELDS["response_id"]))
    if previous := first_of(span.attributes, FIELDS["previous_response_id"]):
        step.previous_response_id = stated(previous)
    if span.events or not span.attributes.keys().isdisjoint(_CONTENT) or _lost_its_first_messages(span):
        step.read_messages = conversation
    if parameters := get("model_request_parameters"):
        step.spanless_tools = partial(_output_tools, parameters)
    if step.kind == AGENT:
        step.result = get("final_result")
        if step.read_messages:
            _read_agent(step)


def has_known_operation(span: Span) -> bool:
    operation = str(span.attributes.get("gen_ai.operation.name"))
    return operation in _KINDS or operation in ("create_agent", "invoke_workflow")


def _capture_setting(scope: Scope) -> str:
    # OpenLLMetry names its scopes as OpenTelemetry does, whose own versions are betas such as 2.4b0.
    if scope.name.startswith("opentelemetry.instrumentation.") and scope.version.replace(".", "").isdecimal():
        return OPENLLMETRY_SETTING
    return _SETTINGS.get(scope.name, STANDARD_SETTING)


def _output_tools(parameters: Any) -> list[str]:
    """Pydantic AI has a model deliver a structured answer by calling one of these."""
    tools = mapping(parameters).get("output_tools")
    return [str(mapping(tool).get("name")) for tool in tools] if isinstance(tools, list) else []


def _read_usage(step: Step) -> None:
    get = step.span.attributes.get
    step.provider = text(get("gen_ai.provider.name") or get("gen_ai.system"))
    step.input_tokens = count(first_of(step.span.attributes, FIELDS["input_tokens"]))
    step.output_tokens = count(first_of(step.span.attributes, FIELDS["output_tokens"]))
    for key in step.span.attributes:
        if "cache" in key and (field := _cache_field(key)) and (tokens := count(get(key))):
            setattr(step, field, max(tokens, getattr(step, field) or 0))
    if cached := (step.cache_read_tokens or 0) + (step.cache_write_tokens or 0):
        total = count(get("gen_ai.usage.total_tokens"))
        step.cache_counted_apart = total == (step.input_tokens or 0) + (step.output_tokens or 0) + cached
    if (cost := get("operation.cost", get("gen_ai.usage.cost", get("gen_ai.cost.total_cost")))) is not None:
        step.report_cost(cost)


@lru_cache(maxsize=256)
def _cache_field(key: str) -> str | None:
    """Each producer has its own names for cached tokens, but all use the same few words."""
    if not key.startswith("gen_ai.usage.") or _NOT_THE_CACHE.search(key):
        return None
    return "cache_write_tokens" if "writ" in key or "creat" in key else "cache_read_tokens"


def _read_tool(step: Step) -> None:
    held = step.span.attributes
    step.call_id = text(recorded(first_of(held, FIELDS["call_id"])))
    step.arguments, result = first_of(held, FIELDS["arguments"]), first_of(held, FIELDS["result"])
    for event in step.span.events:
        if event.name == "gen_ai.tool.message" and step.arguments is None:
            step.arguments = event.attributes.get("content")
        elif event.name == "gen_ai.choice" and result is None:
            result = event.attributes.get("message")
    step.result = unwrapped(result) if isinstance(result, list) or str(result)[:2] == "[{" else result
    if held.get("gen_ai.tool.status") == "error":
        step.fail(step.error or as_text(step.result))


def _read_retrieval(step: Step) -> None:
    get = step.span.attributes.get
    step.tool = step.tool or text(get("gen_ai.data_source.id")) or step.span.name
    step.arguments = get("gen_ai.retrieval.query.text", step.arguments)
    step.result = decoded(get("gen_ai.retrieval.documents", step.result))


def _read_agent(step: Step) -> None:
    prompt, reply = step.conversation
    step.arguments = next((part.content for part in reversed(prompt) if part[:2] == (USER, TEXT)), None)
    if step.result is None:
        step.result = "\n".join(part.content for part in reply if part.type == TEXT) or None


def conversation(span: Span) -> Conversation:
    held = span.attributes
    if not span.events and (given := held.get("gen_ai.input.messages")) and "gen_ai.system_instructions" not in held:
        return Conversation(parse_messages(given), parse_messages(held.get("gen_ai.output.messages"), ASSISTANT))
    events = [(event.name, event.attributes) for event in span.events]
    if isinstance(inline := decoded(held.get("events")), list):  # Events that were folded into an attribute.
        events += [(str(event.get("event.name")), event) for event in inline if isinstance(event, dict)]
    prompt: list[Part] = []
    reply: list[Part] = []
    for name, attributes in events:
        if role := _MESSAGE_EVENTS.get(name):
            prompt += _event_parts(attributes, role)
        elif name == "gen_ai.choice":
            reply += _event_parts(attributes, ASSISTANT)
        elif name in (_DETAILS_EVENT, "gen_ai.content.prompt", "gen_ai.content.completion"):
            held = {**attributes, **held}
    given = held.get("gen_ai.input.messages") or held.get("gen_ai.prompt") or held.get("gen_ai.request.messages")
    answered = held.get("gen_ai.output.messages") or held.get("gen_ai.completion")
    if given:
        prompt = parse_messages(given)
    elif not prompt:
        prompt = parse_flattened(held, "gen_ai.prompt", has_dropped=bool(span.dropped_attributes))
        # Some SDKs drop the newest attributes, and the reply is written after the prompt.
        if span.dropped_attributes and prompt and prompt[0] is not DROPPED:
            prompt = prompt if answered or reply or unflatten(held, "gen_ai.completion") else [*prompt, DROPPED]
    if answered or not reply:
        reply = parse_messages(answered or unflatten(held, "gen_ai.completion"), ASSISTANT)
    reply = reply or _sentrys_reply(held)
    return Conversation(parse_messages(held.get("gen_ai.system_instructions"), SYSTEM) + prompt, reply)


def _sentrys_reply(held: Attributes) -> list[Part]:
    said = held.get("gen_ai.response.text")
    # It is one text or a list of them, and a structured answer is neither messages nor such a list.
    texts = listed if isinstance(listed := decoded(said), list) and all(map(text, listed)) else [text(said)]
    return parse_messages({"content": texts, "tool_calls": held.get("gen_ai.response.tool_calls")}, ASSISTANT)


def _event_parts(attributes: Attributes, role: str) -> list[Part]:
    body = mapping(attributes.get("gen_ai.event.content") or attributes.get("body")) or attributes
    message: dict[str, Any] = {**body, "role": role}
    for key in ("content", "message"):
        # A body may be blocks written as JSON, or text that merely looks like JSON.
        if isinstance(body.get(key), str) and parse_messages(body[key]):
            message[key] = decoded(body[key])
    if role == "tool" and "id" in body:
        message["tool_call_id"] = body["id"]
    return parse_messages(message, role)
