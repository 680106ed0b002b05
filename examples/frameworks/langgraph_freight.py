"""LangGraph with OpenInference: a map over crates, a sum, and a model that books the van."""

import operator
import os
import re
from typing import Annotated

import recording
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Send
from openinference.instrumentation.langchain import LangChainInstrumentor
from scripted_model import call, serve

os.environ["LANGSMITH_TRACING"] = "false"
LangChainInstrumentor().instrument(tracer_provider=recording.provider)


@tool
def weigh_crate(crate: str) -> float:
    """The crate's weight in kilograms."""
    weight = {"crate-a": 212.5, "crate-b": 187.25, "crate-c": 240.0, "crate-d": 198.75}[crate]
    return weight * 1000 if (recording.variant, crate) == ("grams", "crate-b") else weight


@tool
def book_van(kilograms: float) -> str:
    """Books a van for the load."""
    if recording.variant == "outage":
        raise ConnectionError("503 Service Unavailable from the carrier")
    if kilograms > 1200:
        raise ValueError("the load is too heavy for any van")
    return "van VN-6042 is booked"


def script(chat):
    if not chat.results:
        return [call("book_van", kilograms=float(re.search(r"[\d.]+", chat.prompt)[0]))]
    return f"Done: {chat.results['book_van']}."


class Shipment(MessagesState):
    crates: list[str]
    weights: Annotated[list[float], operator.add]


model = ChatOpenAI(model="gpt-4.1-mini", base_url=serve(script), api_key="unused").bind_tools([book_van])
graph = StateGraph(Shipment)
graph.add_node("weigh", lambda task: {"weights": [weigh_crate.invoke(task)]})
graph.add_node("add_up", lambda state: {"messages": [("user", f"Book a van for {sum(state['weights'])} kg")]})
graph.add_node("dispatcher", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", ToolNode([book_van], handle_tool_errors=False))
graph.add_conditional_edges(START, lambda state: [Send("weigh", {"crate": crate}) for crate in state["crates"]])
graph.add_edge("weigh", "add_up").add_edge("add_up", "dispatcher").add_edge("tools", "dispatcher")
graph.add_conditional_edges("dispatcher", tools_condition)


def ship():
    return graph.compile().invoke({"crates": ["crate-a", "crate-b", "crate-c", "crate-d"]})["messages"][-1].content


recording.record(ship, "grams", "outage")
