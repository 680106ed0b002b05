"""Random traces with everything that decides a row of the index."""

from collections import defaultdict

from tests.support.spans import Spans, link
from whyspan.contract import names
from whyspan.otlp.span import CLIENT, CONSUMER, FLAG_KNOWS_REMOTE, FLAG_REMOTE, PRODUCER, SERVER, Event, Resource, Scope

_RESULTS = ["Error: no such city", '{"exit_code": 2}', '{"error": null}', '[{"text": "ok"}]', "n/a", "", 7, None]
_IDENTITY = ("session.id", "gen_ai.conversation.id", "user.id", "gen_ai.prompt.name", "gen_ai.prompt.version")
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
_FIELDS = {
    "kind": [CLIENT, SERVER, PRODUCER, CONSUMER],
    "flags": [0, FLAG_KNOWS_REMOTE | FLAG_REMOTE],
    "resource": [Resource({"service.name": "far", "service.version": "7"}), Resource({"service.name": "near"})],
    "scope": [Scope("other"), Scope("opencode")],
    "end_ns": [0],
    "dropped_links": [1],
    "events": [[Event("gen_ai.evaluation.result", 1, {"gen_ai.evaluation.score.label": "bad"})], [Event("note")]],
}


def thicket(seed, traces=12):
    spans = Spans(seed)
    absent = {span.span_id for number in range(traces) for span in _Trace(spans, number * 100).grow()}
    absent |= {span.span_id for span in _rare_meetings(spans)}
    return [span for span in spans if span.span_id not in absent]


def _rare_meetings(spans):
    """What chance seldom puts together. Returns the spans that are to be absent."""
    echo, same_id, two_scopes, unexported, stamped = (spans.add("root") for _ in range(5))
    spans.add("look", echo, {"gen_ai.tool.name": "look"}, start=1, end=2, error="refused")
    for start, result in ((3, "found it"), (5, "the answer")):
        call = {"gen_ai.tool.name": "book", "gen_ai.tool.call.arguments": "the answer"}
        spans.add("book", echo, call | {"gen_ai.tool.call.result": result}, start=start, end=start + 1)
    model = {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 9, "gen_ai.usage.output_tokens": 2}
    for name in ("chat", "completion"):
        spans.add(name, same_id, model | {"gen_ai.response.id": "reply-1"})
        spans.add(name, two_scopes, model, scope=Scope(name))
    for start, name in enumerate(("openclaw.run", "step", "openclaw.run")):
        spans.add(name, unexported, start=start, end=start + 1)
        spans.add("step", stamped, {names.RUN_ID: "run-1"} if name == "step" else {}, start=start, end=start + 1)
    spans.add("queued", stamped, {names.RUN_PHASE: "queued"}, start=9)
    return [unexported, stamped]


class _Trace:
    """Each has a few kinds of oddity, and has those often. With all at once, no span would be ordinary."""

    def __init__(self, spans, start):
        self.spans, self.start, self.chance, self.pick = spans, start, spans.random, spans.random.choice
        self.rates = defaultdict(lambda: self.pick([0.1, 0.4, 0.8]) if self.chance.random() < 0.25 else 0)

    def odd(self, oddity):
        return self.chance.random() < self.rates[oddity]

    def grow(self):
        """Returns the spans that are to be absent."""
        members, fails = self.top(), self.chance.random() < 0.5
        for _ in range(self.chance.randrange(30)):
            parent = self.pick(members) if self.odd("depth") else members[0]
            start = self.start + (self.chance.randrange(3) if self.odd("overlap") else len(members))
            name, attributes = self.pick([self.model, self.tool, self.tool, self.plain])()
            attributes |= self.identity() | (self.pick(_NOTED) if self.odd("noted") else {})
            made = self.spans.add(name, parent, attributes, start=start, end=start + (95 if self.odd("late") else 0.5))
            made.status = 2 * (fails and self.chance.random() < 0.15)
            for field, values in _FIELDS.items():
                if self.odd(field):
                    setattr(made, field, self.pick(values))
            for _ in range(3):
                made.links += [self.link(members)] if self.odd("link") else []
            made.links += [self.link(self.spans[:-1])] if self.odd("crossing") else []
            if self.odd("link back") and self.odd("link back"):
                self.pick(members).links.append(self.link([made]))
            members.append(made)
        return [span for span in members if self.odd("absent")] + members[: self.pick([0, 0, 1, 2])]

    def top(self):
        add, start = self.spans.add, self.start
        if self.chance.random() < 0.5:
            attributes = {"gen_ai.operation.name": "invoke_agent"} | self.identity() | self.usage()
            return [add("agent", None, attributes, start=start, end=start + 90, kind=self.pick([CLIENT, PRODUCER]))]
        about = {names.RUN_ID: f"run-{start}", names.SESSION_ID: f"session-{start // 300}", names.RUN_SOURCE: "chat"}
        phases = [{} if self.odd("unnamed") else about for _ in range(3)]
        queued = add("queued", None, phases[0] | {names.RUN_PHASE: "queued"}, start=start, end=start)
        ending = phases[1] | {names.RUN_PHASE: "processed", names.RUN_OUTCOME: self.pick(["failed", "completed"])}
        run = add("run", queued, ending, start=start + 0.1, end=start + 90, links=[link(queued, "trigger")])
        return [run, queued, add("marker", run, phases[2] | {names.RUN_PHASE: "processing"}, links=list(run.links))]

    def model(self):
        attributes = self.usage() | {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": self.pick(["unknown", "mine"]) if self.odd("model") else "gpt-4o",
            "gen_ai.response.id": self.id("response"),
            "gen_ai.output.messages": '[{"role": "assistant", "content": "It is 1001 here"}]',
        }
        return self.pick(["chat", "completion"]), attributes

    def usage(self):
        given = self.pick([0, "12", 1.0, True, -1]) if self.odd("tokens") else self.pick([100, 130])
        usage = {"gen_ai.usage.input_tokens": given, "gen_ai.usage.output_tokens": 20}
        if self.odd("cache"):
            usage |= {"gen_ai.usage.cache_read.input_tokens": 30, "gen_ai.usage.total_tokens": 150}
        return usage | ({names.MODEL_COST: 0.25} if self.odd("cost") else {})

    def tool(self):
        tool, given = self.pick(["look", "book"]), f"It is {self.chance.randrange(1000, 1005)} here"
        result = self.pick(_RESULTS) if self.odd("result") else given if self.odd("echo") else "found it"
        if self.odd("vercel"):
            named = {"name": tool, "id": self.id("call"), "args": given, "result": result}
            return tool, {"ai.operationId": "ai.toolCall"} | {f"ai.toolCall.{key}": each for key, each in named.items()}
        named = {"name": tool, "call.id": self.id("call"), "call.result": result}
        named |= {} if self.odd("no arguments") else {"call.arguments": given}
        return tool, {f"gen_ai.tool.{key}": value for key, value in named.items()} | {"app.size": self.chance.random()}

    def plain(self):
        others = [
            {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "helper"} | self.usage(),
            {"openinference.span.kind": "LLM", "llm.model_name": "gpt-4o", "llm.token_count.prompt": 9},
            {"openinference.span.kind": "TOOL", "input.value": "a", "output.value": self.pick(_RESULTS)},
        ]
        return "step", self.pick(others) if self.odd("other") else {"url.full": f"http://h{self.pick('ab')}/"}

    def id(self, of):
        if self.odd(f"{of} repeated"):
            return "again-1"
        return self.pick([None, "n/a", "none", "", 5]) if self.odd(f"no {of}") else f"id-{self.chance.getrandbits(40)}"

    def identity(self):
        stamps = {names.RUN_ID: self.pick([f"run-{self.start}", "other-1"])} if self.odd("stamp") else {}
        return stamps | {key: self.pick(["a-1", "b-2", '"c-3"', " ", 4]) for key in _IDENTITY if self.odd(key)}

    def link(self, causes):
        extras = self.pick([{}, {}, {"offset": 0.25}, {"open": True}, {"sampled": False}, {"port": "x"}])
        made = link(self.pick(causes), self.pick(["input", "input", "state", "trigger", "retry", None]), **extras)
        made.flags |= FLAG_REMOTE * self.odd("remote link")
        return made
