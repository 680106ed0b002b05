"""One store with the cases that the explorer and the reports must draw."""

import json
from types import SimpleNamespace

from tests.support.spans import Spans, link
from whyspan.otlp.span import CONSUMER, PRODUCER

MARKUP = '</script><img src=x onerror="window.ran=1"> ``` "] --> x[ | \x1b[31m @all \\'
SECRET_ELSEWHERE = "bystander-7f3a"


def ref(span):
    return f"{span.trace_id}:{span.span_id}"


def tool(name, arguments, result=None):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    attributes["gen_ai.tool.call.arguments"] = json.dumps(arguments)
    return attributes | ({"gen_ai.tool.call.result": json.dumps(result)} if result else {})


def model(asked, ran):
    usage = {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10, "whyspan.model.cost": 0.25}
    return {"gen_ai.operation.name": "chat", "gen_ai.request.model": asked, "gen_ai.response.model": ran, **usage}


def agent(name):
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}


def add_run(spans, label, session, *, start, end, waits=0.0, under=None, parent_session=None, error=None):
    """With no `end` the run dies: its run span is returned and never stored."""
    about = {"whyspan.run.id": f"run-{label}", "session.id": session, "whyspan.run.label": label}
    about["whyspan.run.source"] = "subagent" if parent_session else "chat"
    about |= {"whyspan.session.parent_id": parent_session} if parent_session else {}

    def phase(name, parent, more=None, **fields):
        return spans.add(f"{name} {label}", parent, about | {"whyspan.run.phase": name} | (more or {}), **fields)

    queued = phase("queued", under, start=start - waits, end=start - waits, kind=PRODUCER)
    outcome = {"whyspan.run.outcome": "failed" if error else "completed"}
    trigger = [link(queued, "trigger")]
    run = phase("processed", queued, outcome, start=start, end=end or start, kind=CONSUMER, links=trigger, error=error)
    run.name = f"run {label}"
    if end is None:
        spans.pop()
    phase("processing", run, start=start, end=start, links=trigger)
    return run


def add_long_run(spans, count, start=500):
    """Agents of 50 calls each, and then a failure."""
    run = add_run(spans, "long", "s-long", start=start, end=start + count + 2, error="the last step broke")
    for first in range(start, start + count, 50):
        worker = spans.add(f"worker {first}", run, agent(f"worker-{first // 50 % 4}"), start=first, end=first + 49.9)
        for at in range(first + 1, first + 50):
            attributes = tool("fetch", {"page": at}, {"rows": f"r-{at}"}) if at % 2 else model("m-1", "m-1")
            spans.add("fetch" if at % 2 else "chat m-1", worker, attributes, start=at, end=at + 0.8)
    at = start + count
    return run, spans.add("publish", run, tool("publish", {}), start=at, end=at + 1, error="the last step broke")


def build(location, long_spans=300):
    spans, cases = Spans(), SimpleNamespace()
    add = spans.add

    cases.failed = run = add_run(spans, "refund", "s-1", start=2, end=20, waits=2, error="order ORD-88213 is unknown")
    sub = add_run(spans, "research", "s-1/research", start=3, end=9, under=run, parent_session="s-1")
    researcher = add("researcher", sub, agent("researcher"), start=3, end=9)
    add("chat large", researcher, model("large", "small"), start=3, end=4)
    found = tool("find_order", {"email": "ada@example.org"}, {"order": "ORD-88213"})
    cases.source = add("find_order", researcher, found, start=5, end=8)
    cases.transport = add("GET /orders", cases.source, start=6, end=7)
    asked = tool("refund", {"order": "ORD-88213"})
    links = [link(cases.source, "input", port="order")]
    cases.refund = add("refund", run, asked, start=10, end=19, links=links, error="order ORD-88213 is unknown")
    run.links = [*run.links, link(sub, "input", offset=7)]
    cases.follower = add("notify", None, start=21, end=22, links=[link(run)], service="mailer")
    cases.bystander = add(SECRET_ELSEWHERE, cases.follower, service="mailer")

    cases.dead = add_run(spans, "export", "s-2", start=30, end=None, waits=1)
    add("list_files", cases.dead, tool("list_files", {}, ["a.txt"]), start=31, end=32)

    cases.hole = add("never sent", None, start=40, end=50, service="stock")
    spans.pop()
    cases.orphan = add("orphan", cases.hole, start=41, end=42, service="stock", error="no parent")

    cases.markup = add(MARKUP, None, {"session.id": MARKUP}, start=60, end=70, service=MARKUP, error=MARKUP)
    add(MARKUP, cases.markup, tool(MARKUP, {MARKUP: MARKUP}), start=61, end=62, service=MARKUP, error=MARKUP)

    cases.loop = add("egg", None, start=80, end=81, service="farm", error="which came first")
    cases.loop.parent_span_id = add("hen", cases.loop, service="farm").span_id

    cases.long, cases.long_failure = add_long_run(spans, long_spans)
    cases.store = str(spans.stored(location))
    return cases
