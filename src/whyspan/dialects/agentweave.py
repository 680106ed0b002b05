"""AgentWeave's `prov.*` attributes."""

from whyspan.dialects.step import AGENT, MODEL, TOOL, Step, count, text
from whyspan.otlp.span import Span

_KINDS = {"agent_turn": AGENT, "llm_call": MODEL, "tool_call": TOOL}
_MARKERS = frozenset(("prov.activity.type", "prov.agent.id", "prov.session.id", "prov.llm.model", "prov.tool.name"))


def recognises(span: Span) -> bool:
    return not span.attributes.keys().isdisjoint(_MARKERS)


def read(step: Step) -> None:
    get = step.span.attributes.get
    step.kind = _KINDS.get(str(get("prov.activity.type")), step.kind)
    step.agent = text(get("prov.agent.id")) or step.agent
    step.session_id = text(get("prov.session.id")) or step.session_id
    step.tool = text(get("prov.tool.name")) or step.tool or (step.span.name if step.kind == TOOL else None)
    step.call_id = text(get("prov.tool.call_id")) or step.call_id
    step.provider = text(get("prov.llm.provider")) or step.provider
    stated = text(get("prov.llm.model"))
    step.requested_model = text(get("prov.route.requested_model")) or step.requested_model or stated
    step.model = text(get("prov.route.resolved_model")) or stated or step.model or step.requested_model
    step.routing_reason = text(get("prov.route.reason"))
    step.input_tokens = count(get("prov.llm.prompt_tokens", step.input_tokens))
    step.output_tokens = count(get("prov.llm.completion_tokens", step.output_tokens))
    step.report_cost(get("cost.usd"))
    step.arguments = get("prov.used", get("prov.llm.prompt_preview", step.arguments))
    step.result = get("prov.entity.output.value", get("prov.llm.response_preview", step.result))
