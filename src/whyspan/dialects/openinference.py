"""OpenInference: the OpenAI Agents SDK, LangChain, LlamaIndex, CrewAI, smolagents and others."""

from whyspan.dialects import langchain
from whyspan.dialects.content import mapping
from whyspan.dialects.messages import ASSISTANT, Conversation, parse_messages, unflatten
from whyspan.dialects.step import AGENT, MODEL, OTHER, TOOL, Step, count, text
from whyspan.otlp.span import Span

_KIND = "openinference.span.kind"
_KINDS = {"LLM": MODEL, "EMBEDDING": MODEL, "TOOL": TOOL, "RETRIEVER": TOOL, "AGENT": AGENT}


def recognises(span: Span) -> bool:
    return _KIND in span.attributes or "llm.model_name" in span.attributes or "input.value" in span.attributes


def read(step: Step) -> None:
    get = step.span.attributes.get
    if stated := text(get(_KIND)):
        step.kind = _KINDS.get(stated.upper(), OTHER)
    elif get("llm.model_name"):
        step.kind = MODEL
    step.capture_setting = "OPENINFERENCE_HIDE_INPUTS=false and OPENINFERENCE_HIDE_OUTPUTS=false"
    step.agent = text(get("agent.name")) or step.agent
    _read_usage(step)
    if step.kind == MODEL:
        _read_model(step)
    else:
        step.arguments, step.result = get("input.value", step.arguments), get("output.value", step.result)
    if step.kind == TOOL:
        _read_tool(step)
    elif step.kind == AGENT:
        step.agent = step.agent or text(get("graph.node.id")) or step.span.name.removesuffix(".run")
    if "smolagents" in step.span.scope.name:
        _read_smolagents(step)
    if "langchain" in step.span.scope.name or "langgraph_" in str(get("metadata")):
        langchain.read(step, mapping(get("metadata")))


def _read_usage(step: Step) -> None:
    get = step.span.attributes.get
    if (prompt := get("llm.token_count.prompt")) is not None:
        step.input_tokens = count(prompt)
        step.cache_read_tokens = count(get("llm.token_count.prompt_details.cache_read"))
        step.cache_write_tokens = count(get("llm.token_count.prompt_details.cache_write"))
    if (completion := get("llm.token_count.completion")) is not None:
        step.output_tokens = count(completion)
    step.report_cost(get("llm.cost.total"))


def _read_model(step: Step) -> None:
    get = step.span.attributes.get
    parameters = mapping(get("llm.invocation_parameters"))
    ran = text(get("llm.model_name") or get("embedding.model_name"))
    step.requested_model = text(parameters.get("model") or parameters.get("model_name")) or step.requested_model or ran
    step.model = ran or step.model or step.requested_model
    step.provider = text(get("llm.provider") or get("llm.system")) or step.provider
    step.read_address(parameters.get("base_url"))
    if "input.value" in step.span.attributes or step.read_messages is None:
        step.read_messages = _conversation


def _read_tool(step: Step) -> None:
    get = step.span.attributes.get
    step.tool = (
        text(get("tool.name")) or step.tool or (None if step.span.name.startswith("handoff") else step.span.name)
    )
    step.call_id = text(get("tool.id") or get("tool_call.id")) or step.call_id
    if "retrieval.documents.0.document.content" in step.span.attributes:
        documents = unflatten(step.span.attributes, "retrieval.documents")
        step.result = [mapping(mapping(entry).get("document")).get("content") for entry in documents]
    if isinstance(step.arguments, str) and '"kwargs"' in step.arguments:
        call = mapping(step.arguments)
        positional, named = call.get("args"), call.get("kwargs")
        if isinstance(positional, list) and isinstance(named, dict):
            step.arguments = [*positional, named] if positional and named else positional or named


def _read_smolagents(step: Step) -> None:
    if step.kind == AGENT:
        given = mapping(step.arguments)
        step.max_steps = count(given.get("max_steps")) or count(step.span.attributes.get("smolagents.max_steps"))
        if "task" in given:
            step.arguments = [given["task"], extra] if (extra := given.get("additional_args")) else given["task"]
    elif step.kind == OTHER:
        step.arguments = None  # A step's input is the empty record that it is about to fill.


def _conversation(span: Span) -> Conversation:
    attributes = span.attributes
    prompt = parse_messages(unflatten(attributes, "llm.input_messages"))
    reply = parse_messages(unflatten(attributes, "llm.output_messages"), ASSISTANT)
    # An SDK's limit on attributes cuts a long prompt short, but the request is also there in one piece.
    if not prompt or span.dropped_attributes:
        given = attributes.get("llm.prompts") or attributes.get("input.value")
        request = mapping(given)
        whole = parse_messages(request.get("messages") or request.get("input") or request.get("prompts") or given)
        prompt = max(prompt, whole, key=len)
    if not reply:
        answered = attributes.get("output.value")
        response = mapping(answered)
        body = response.get("choices") or response.get("output") or response.get("generations") or answered
        reply = parse_messages(body, ASSISTANT)
    return Conversation(prompt, reply)
