"""Random traces with a little of everything that decides a row of the index."""

from tests.support.spans import Spans, link
from whyspan.contract import names
from whyspan.otlp.span import CLIENT, CONSUMER, FLAG_KNOWS_REMOTE, FLAG_REMOTE, PRODUCER, SERVER, Event, Resource, Scope

_SCOPES = [Scope("one"), Scope("other")]
_RESOURCES = [Resource({"service.name": "far", "service.version": "7"}), Resource({"service.name": "near"})]
_RESULTS = ["Error: no such city", '{"exit_code": 2}', '{"error": null}', '[{"text": "ok"}]', "n/a", "", 7, None]


def thicket(seed, traces=12, most=40):
    """Each trace has its own share of oddities, so that some are nearly ordinary and others hardly at all."""
    spans, absent = Spans(seed), []
    chance = spans.random
    for number in range(traces):
        oddness, linked = chance.choice([0, 0.01, 0.02, 0.05, 0.1, 0.3]), chance.choice([0, 0.1, 0.4])

        def odd(factor=1, oddness=oddness):
            return chance.random() < oddness * factor

        members = _top(spans, number * 100, odd)
        for _ in range(chance.randrange(most)):
            parent = chance.choice([members[0]] if chance.random() < 0.6 else members)
            start = number * 100 + (chance.randrange(50) if odd(2) else len(members))
            name, attributes = chance.choice([_model, _tool, _tool, _plain])(chance, odd)
            attributes |= _identity(chance, odd, number) | (chance.choice(_NOTED) if odd(0.5) else {})
            made = spans.add(name, parent, attributes, start=start, end=start + chance.choice([0, 0.5, 0.5, 95]))
            _vary(made, chance, odd)
            if chance.random() < linked:
                made.links = [
                    _link(chance.choice(spans if odd() else members), chance) for _ in range(chance.randint(1, 3))
                ]
            if odd(0.1):
                chance.choice(members).links.append(_link(made, chance))
            members.append(made)
        absent += [span for span in members if odd(0.5)] + members[: chance.choice([0, 0, 1, 2])]
    gone = {span.span_id for span in absent}
    return [span for span in spans if span.span_id not in gone]


def _top(spans, start, odd):
    if spans.random.random() < 0.5:
        return [spans.add("agent", None, {"gen_ai.operation.name": "invoke_agent"}, start=start, end=start + 90)]
    about = {names.RUN_ID: f"run-{start}", names.SESSION_ID: f"session-{start // 300}", names.RUN_SOURCE: "chat"}
    phases = [{} if odd() else about for _ in range(3)]
    queued = spans.add("queued", None, phases[0] | {names.RUN_PHASE: "queued"}, start=start, end=start)
    ending = {names.RUN_PHASE: "processed", names.RUN_OUTCOME: "failed" if odd() else "completed"}
    run = spans.add(
        "run", queued, phases[1] | ending, start=start + 0.1, end=start + 90, links=[link(queued, "trigger")]
    )
    return [run, queued, spans.add("marker", run, phases[2] | {names.RUN_PHASE: "processing"}, links=list(run.links))]


def _model(chance, odd):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": chance.choice(["unknown", "mine"]) if odd() else "gpt-4o",
        "gen_ai.usage.input_tokens": chance.choice([0, "12", 1.0, True, -1]) if odd() else chance.randrange(900),
        "gen_ai.usage.output_tokens": 20,
        "gen_ai.response.id": chance.choice(["none", "again-1", 5]) if odd() else f"reply-{chance.getrandbits(40)}",
        "gen_ai.output.messages": f'[{{"role": "assistant", "content": "It is {chance.randrange(1000, 1005)} here"}}]',
    }
    if odd(2):
        attributes |= {"gen_ai.usage.cache_read.input_tokens": 30, "gen_ai.usage.total_tokens": 150}
        attributes["gen_ai.usage.input_tokens"] = chance.choice([100, 130])
    return "chat", attributes


def _tool(chance, odd):
    tool, given = chance.choice(["look", "book"]), f"It is {chance.randrange(1000, 1005)} here"
    result = chance.choice([*_RESULTS, given, given]) if odd(2) else f"found {chance.randrange(99)}"
    call_id = chance.choice(["n/a", "call-1", ""]) if odd() else f"call-{chance.getrandbits(40)}"
    if chance.random() < 0.2:
        named = {"name": tool, "id": call_id, "args": given, "result": result}
        return tool, {"ai.operationId": "ai.toolCall"} | {f"ai.toolCall.{key}": value for key, value in named.items()}
    named = {"name": tool, "call.id": call_id, "call.result": result} | ({} if odd() else {"call.arguments": given})
    return tool, {f"gen_ai.tool.{key}": value for key, value in named.items()} | {"app.size": chance.random()}


def _plain(chance, odd):
    others = [
        {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "helper", "gen_ai.usage.input_tokens": 50},
        {"openinference.span.kind": "LLM", "llm.model_name": "gpt-4o", "llm.token_count.prompt": 9},
        {"openinference.span.kind": "TOOL", "input.value": "a", "output.value": chance.choice(_RESULTS)},
        {names.MODEL_COST: 0.25},
    ]
    return "step", chance.choice(others) if chance.random() < 0.5 else {"url.full": f"http://h{chance.randrange(2)}/"}


def _identity(chance, odd, number):
    stamps = {names.RUN_ID: f"run-{number * 100}"} if chance.random() < 0.5 else {}
    others = ("session.id", "gen_ai.conversation.id", "user.id", "gen_ai.prompt.name", "gen_ai.prompt.version")
    return stamps | {key: chance.choice(["a-1", "b-2", '"c-3"', " ", 4]) for key in (*others, names.RUN_ID) if odd()}


_NOTED = [
    {names.RESOURCE_URI: "doc", names.RESOURCE_OPERATION: "read"},
    {names.RESOURCE_URI: "doc", names.RESOURCE_OPERATION: "write"},
    {names.OUTCOME_WRONG: "it is"},
    {names.FUNCTION_NAME: "app:f", names.DECISION_PURE: True},
    {names.MARK_VERDICT: "wrong"},
    {names.LINK_OVERFLOW: True},
    {names.DROPPED_COUNT: 3},
    {names.RUN_PHASE: "processing"},
    {names.RUN_PHASE: "sleeping"},
    {names.STEP_CANCELLED: True},
    {"logfire.span_type": "pending_span"},
]


def _vary(span, chance, odd):
    for field, values in {
        "status": [1, 2, 2],
        "kind": [CLIENT, SERVER, PRODUCER, CONSUMER],
        "flags": [0, FLAG_KNOWS_REMOTE | FLAG_REMOTE],
        "resource": _RESOURCES,
        "scope": _SCOPES,
        "end_ns": [0],
        "dropped_links": [1],
        "events": [[Event("gen_ai.evaluation.result", 1, {"gen_ai.evaluation.score.label": "bad"})], [Event("note")]],
    }.items():
        if odd(2 if field == "status" else 0.5):
            setattr(span, field, chance.choice(values))


def _link(cause, chance):
    extras = chance.choice([{}, {}, {"offset": 0.25}, {"open": True}, {"sampled": False}, {"port": "x"}])
    made = link(cause, chance.choice(["input", "input", "state", "trigger", "retry", None]), **extras)
    made.flags |= FLAG_REMOTE * (chance.random() < 0.1)
    return made
