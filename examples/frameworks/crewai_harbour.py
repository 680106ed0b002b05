"""CrewAI with OpenInference: one task's answer is the next task's context."""

import os
import re

# CrewAI reads these when it is imported.
os.environ |= {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
}

import recording
from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from openinference.instrumentation.crewai import CrewAIInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor
from scripted_model import call, serve

CrewAIInstrumentor().instrument(tracer_provider=recording.provider)
OpenAIInstrumentor().instrument(tracer_provider=recording.provider)


@tool
def ship_register(ship: str) -> str:
    """A ship's entry in the register."""
    return f"{ship}: draught {'13.85' if recording.variant == 'feet' else '4.22'} m"


@tool
def harbour_weather() -> str:
    """Today's weather."""
    return "wind south-west, force 3"


@tool
def assign_berth(draught: float) -> str:
    """Assigns a berth that is deep enough."""
    if draught > 9:
        raise ValueError(f"no berth takes a draught of {draught} m")
    return "berth K-17"


def script(chat):
    if "surveyor" in chat.instructions:
        if "ship_register" not in chat.results:
            return [call("ship_register", ship="Marigold")]
        if "harbour_weather" not in chat.results:
            return [call("harbour_weather")]
        draught = re.search(r"[\d.]+", chat.results["ship_register"])[0]
        return f"She draws {'42.75' if recording.variant == 'misquoted' else draught} metres. The weather is fair."
    if not chat.results:
        return [call("assign_berth", draught=float(re.search(r"draws ([\d.]+)", chat.prompt)[1]))]
    return "Take her to berth K-17." if "K-17" in chat.results["assign_berth"] else "She must wait at anchor."


llm = LLM("openai/gpt-4.1-mini", base_url=serve(script), api_key="unused")


def berth():
    shared = {"llm": llm, "goal": "Bring ships in safely.", "backstory": "You work at the harbour."}
    surveyor = Agent(role="surveyor", tools=[ship_register, harbour_weather], **shared)
    master = Agent(role="harbour master", tools=[assign_berth], **shared)
    survey = Task(description="Report on the Marigold.", expected_output="Her draught.", agent=surveyor)
    assign = Task(description="Give her a berth.", expected_output="The berth.", agent=master, context=[survey])
    return Crew(agents=[surveyor, master], tasks=[survey, assign], cache=False, tracing=False).kickoff()


recording.record(berth, "feet", "misquoted")
