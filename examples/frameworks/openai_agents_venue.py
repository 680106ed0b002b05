"""OpenAI Agents SDK on the Responses API, with OpenInference: an agent as a tool, then a handoff."""

import asyncio
import json
import re

import recording
from agents import Agent, OpenAIResponsesModel, Runner, function_tool
from openai import AsyncOpenAI
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from scripted_model import call, serve

# The exclusive processor replaces the SDK's own, which sends traces to OpenAI.
OpenAIAgentsInstrumentor().instrument(tracer_provider=recording.provider, exclusive_processor=True)


@function_tool
def count_replies(event: str) -> str:
    return json.dumps({"event": event, "attending": 2760 if recording.variant == "inflated-count" else 276})


@function_tool
def find_hall(town: str) -> str:
    return json.dumps({"hall": "Linden Hall", "town": town, "door_code": "73914"})


@function_tool
def list_caterers(town: str) -> str:
    return "Saffron Table; Two Spoons"


@function_tool(failure_error_function=None)
def reserve_hall(hall: str, seats: int) -> str:
    if seats > 400:
        raise ValueError(f"cannot set out {seats} seats")
    return "reserved"


def script(chat):
    if chat.instructions.startswith("Count"):
        if not chat.results:
            return [call("count_replies", event="spring gala")]
        return f"{json.loads(chat.results['count_replies'])['attending']:,} guests have said yes."
    if chat.instructions.startswith("Plan"):
        if not chat.results:
            local = [call(tool, town="Ashby") for tool in ("find_hall", "list_caterers")]
            return [call("ask_secretary", input="How many are coming to the spring gala?"), *local]
        return [call("transfer_to_booker")]
    hall = json.loads(chat.results["find_hall"])
    if "reserve_hall" not in chat.results:
        return [call("reserve_hall", hall=hall["hall"], seats=int(re.sub(r"\D", "", chat.results["ask_secretary"])))]
    code = "79341" if recording.variant == "garbled-code" else hall["door_code"]
    return f"{hall['hall']} is reserved. The door code is {code}."


url = serve(script)


async def plan():
    async with AsyncOpenAI(base_url=url, api_key="unused") as client:
        model = OpenAIResponsesModel("gpt-4.1-mini", client)
        secretary = Agent("secretary", instructions="Count the guests.", tools=[count_replies], model=model)
        booker = Agent("booker", instructions="Reserve the hall.", tools=[reserve_hall], model=model)
        tools = [secretary.as_tool("ask_secretary", "Knows who is coming."), find_hall, list_caterers]
        planner = Agent("planner", instructions="Plan the event.", tools=tools, handoffs=[booker], model=model)
        return (await Runner.run(planner, "Get us a hall in Ashby for the spring gala.")).final_output


recording.record(lambda: asyncio.run(plan()), "inflated-count", "garbled-code")
