"""OpenTelemetry's GenAI convention."""

from whyspan.dialects.step import AGENT, MODEL, TOOL, Step, count, text

_KINDS = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "embeddings"), MODEL),
    "execute_tool": TOOL,
    "invoke_agent": AGENT,
}


def read(step: Step) -> None:
    get = step.span.attributes.get
    step.requested_model = text(get("gen_ai.request.model"))
    step.model = text(get("gen_ai.response.model")) or step.requested_model
    step.tool = text(get("gen_ai.tool.name"))
    if operation := text(get("gen_ai.operation.name")):
        step.kind = _KINDS.get(operation, step.kind)
    elif step.tool or step.model:
        step.kind = TOOL if step.tool else MODEL
    step.agent = text(get("gen_ai.agent.name"))
    step.session_id = text(get("gen_ai.conversation.id"))
    step.input_tokens = count(get("gen_ai.usage.input_tokens", get("gen_ai.usage.prompt_tokens")))
    step.output_tokens = count(get("gen_ai.usage.output_tokens", get("gen_ai.usage.completion_tokens")))
    step.arguments = get("gen_ai.tool.call.arguments")
    step.result = get("gen_ai.tool.call.result")
