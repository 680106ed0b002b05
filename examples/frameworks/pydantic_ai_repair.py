"""Pydantic AI with its own instrumentation: two turns of one conversation, each a trace."""

import json

import recording
from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from scripted_model import call, serve


def script(chat):
    if "Which" in chat.prompt:
        if not chat.results:
            return [call("find_part", appliance="dishwasher pump"), call("shop_hours")]
        if "shop_hours" in chat.results and "busy" in chat.results["shop_hours"]:
            return [call("shop_hours")]
        return f"You need {json.loads(chat.results['find_part'])['part']}. We are {chat.results['shop_hours']}."
    if "order_part" not in chat.results:
        return [call("order_part", part=json.loads(chat.results["find_part"])["part"]), call("fitting_advice")]
    return f"It is {chat.results['order_part']}. {chat.results['fitting_advice']}"


Agent.instrument_all()
model = OpenAIChatModel("gpt-4.1-mini", provider=OpenAIProvider(base_url=serve(script), api_key="unused"))
agent = Agent(model, name="counter", instructions="You sell spare parts.")


@agent.tool_plain
def find_part(appliance: str) -> dict:
    return {"part": "DP-3318-US" if recording.variant == "wrong-region" else "DP-3318-EU", "price": 46.9}


@agent.tool
def shop_hours(context: RunContext) -> str:
    if not context.retry:
        raise ModelRetry("the calendar is busy")
    return "open until six"


@agent.tool_plain
def order_part(part: str) -> str:
    if not part.endswith("EU"):
        raise LookupError(f"{part} is not sold here")
    return "ordered"


@agent.tool_plain
def fitting_advice() -> str:
    if recording.variant == "bad-advice":
        return "The pump can be changed with the mains connected."
    return "Unplug the machine before you change the pump."


def converse():
    first = agent.run_sync("Which part do I need for a dishwasher that will not drain?")
    return agent.run_sync("Order it, please.", message_history=first.all_messages()).output


recording.record(converse, "wrong-region", "bad-advice")
