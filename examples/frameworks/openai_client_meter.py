"""A tool loop on the bare OpenAI client. Pass `openllmetry` or `opentelemetry` to choose its instrumentation."""

import json
import os
import sys

import recording
from openai import OpenAI
from scripted_model import call, serve

if sys.argv[1:] == ["openllmetry"]:
    from opentelemetry.instrumentation.openai import OpenAIInstrumentor
else:
    os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
    from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor

OpenAIInstrumentor().instrument(tracer_provider=recording.provider)
tracer = recording.provider.get_tracer("meter")


def submit_reading(meter, reading):
    if meter != "MTR-88207":
        raise PermissionError(f"{meter} belongs to another address")
    return "accepted"


TOOLS = {
    "find_meter": lambda street: "MTR-61553" if recording.variant == "next-door" else "MTR-88207",
    "current_tariff": lambda: "0.31 per kWh",
    "submit_reading": submit_reading,
}


def script(chat):
    if not chat.results:
        return [call("find_meter", street="9 Quarry Lane"), call("current_tariff")]
    if "submit_reading" not in chat.results:
        return [call("submit_reading", meter=chat.results["find_meter"], reading=50412)]
    return "Your reading is in."


client = OpenAI(base_url=serve(script), api_key="unused")


def use_tool(asked):
    """Neither instrumentation sees tools run, so their spans are the application's to make."""
    name, arguments = asked.function.name, asked.function.arguments
    attributes = {"operation.name": "execute_tool", "tool.name": name, "tool.call.arguments": arguments}
    with tracer.start_as_current_span(name, attributes={f"gen_ai.{k}": v for k, v in attributes.items()}) as span:
        result = TOOLS[name](**json.loads(arguments))
        span.set_attribute("gen_ai.tool.call.result", result)
    return {"role": "tool", "tool_call_id": asked.id, "content": result}


@tracer.start_as_current_span("take reading")
def take_reading():
    messages = [{"role": "user", "content": "The meter at 9 Quarry Lane shows 50412."}]
    tools = [{"type": "function", "function": {"name": name}} for name in TOOLS]
    while True:
        reply = client.chat.completions.create(model="gpt-4.1-mini", messages=messages, tools=tools).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages += [reply.model_dump(exclude_none=True), *map(use_tool, reply.tool_calls)]


recording.record(take_reading, "next-door")
