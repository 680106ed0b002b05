"""OpenCode's own spans. Its model and tool calls are the Vercel AI SDK's."""

import re

from whyspan.dialects.content import mapping
from whyspan.dialects.outcomes import fail_with_exit
from whyspan.dialects.step import AGENT, OK, OTHER, TOOL, Step, count, text
from whyspan.otlp.span import Span

_ANSWERED = re.compile(r'"status": [123]\d\d\b')


def recognises(span: Span) -> bool:
    return span.scope.name == "opencode"


def read(step: Step) -> None:
    span, get = step.span, step.span.attributes.get
    step.capture_setting = "experimental.openTelemetry: true in opencode.json"
    step.agent = None  # The SDK's function id is the same for every agent.
    step.parent_never_exported = span.name.startswith(("http.server", "SessionHttpApi.", "PermissionHttpApi."))
    if span.name == "SessionPrompt.run":
        step.kind = AGENT
    elif step.kind == AGENT:  # OpenCode runs the loop itself, and calls the SDK once for each step.
        step.kind = OTHER
    elif span.name == "Tool.execute":
        step.kind, step.tool, step.call_id = TOOL, text(get("tool.name")), text(get("tool.call_id"))
    elif step.kind == TOOL and "output" in (returned := mapping(step.result)):
        step.result = returned["output"]
        if code := count(mapping(returned.get("metadata")).get("exit")):
            fail_with_exit(step, code, step.result)
    elif span.name.startswith("http.server") and _ANSWERED.search(span.status_message):
        step.outcome, step.error = OK, None  # A stream of events ends when its client leaves.
