"""The Vercel AI SDK."""

from whyspan.dialects.content import mapping
from whyspan.dialects.fields import first_of
from whyspan.dialects.messages import ASSISTANT, USER, Conversation, parse_messages, spoken
from whyspan.dialects.step import AGENT, MODEL, OTHER, TOOL, Step, count, text
from whyspan.otlp.span import Span

FIELDS = {
    "call_id": ("ai.toolCall.id",),
    "arguments": ("ai.toolCall.args", "ai.toolCall.input"),
    "result": ("ai.toolCall.result", "ai.toolCall.output"),
    "input_tokens": ("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"),
    "output_tokens": ("ai.usage.outputTokens", "ai.usage.completionTokens"),
    "response_id": ("ai.response.id",),
}


def recognises(span: Span) -> bool:
    return "ai.operationId" in span.attributes


def read(step: Step) -> None:
    get = step.span.attributes.get
    operation = str(get("ai.operationId"))
    step.agent = text(get("ai.telemetry.functionId")) or step.agent
    step.session_id = text(get("ai.telemetry.metadata.sessionId")) or step.session_id
    step.capture_setting = "experimental_telemetry: { isEnabled: true, recordInputs: true, recordOutputs: true }"
    if operation == "ai.toolCall":
        step.kind, step.tool, step.call_id = TOOL, text(get("ai.toolCall.name")), text(_field(step, "call_id"))
        step.arguments, step.result = _field(step, "arguments"), _field(step, "result")
    elif ".do" in operation:
        _read_model(step)
    else:
        # The outer span's usage is that of the calls below it, or of the last of them.
        step.kind = OTHER if "embed" in operation else AGENT
        step.input_tokens = step.output_tokens = None
        step.arguments = text(mapping(get("ai.prompt")).get("prompt"))
        step.result = text(get("ai.response.text")) or get("ai.response.object")


def _read_model(step: Step) -> None:
    get = step.span.attributes.get
    step.kind, step.read_messages = MODEL, _conversation
    step.requested_model = step.requested_model or text(get("ai.model.id"))
    step.model = text(get("ai.response.model")) or step.model or step.requested_model
    step.provider = (text(get("ai.model.provider")) or "").partition(".")[0] or None
    if step.input_tokens is None:
        step.input_tokens = count(_field(step, "input_tokens"))
        step.output_tokens = count(_field(step, "output_tokens"))
    read = get("ai.usage.inputTokenDetails.cacheReadTokens", get("ai.usage.cachedInputTokens"))
    step.cache_read_tokens = count(read) or step.cache_read_tokens
    step.cache_write_tokens = count(get("ai.usage.inputTokenDetails.cacheWriteTokens")) or step.cache_write_tokens
    step.response_id = step.response_id or text(_field(step, "response_id"))


def _field(step: Step, field: str) -> object:
    return first_of(step.span.attributes, FIELDS[field])


def _conversation(span: Span) -> Conversation:
    get = span.attributes.get
    said = text(get("ai.response.text") or get("ai.response.object"))
    reply = spoken(said, ASSISTANT) if said else []
    return Conversation(
        parse_messages(get("ai.prompt.messages"), USER), reply + parse_messages(get("ai.response.toolCalls"), ASSISTANT)
    )
