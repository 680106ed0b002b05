"""A seeded stretch of work in which traces refer to others far earlier or later, and every rule finds something."""

from tests.support.agents import Agent, Clock, tool_attributes
from tests.support.scenes import model
from tests.support.spans import EPOCH_NS, Spans, link
from whyspan.contract import names
from whyspan.otlp.feedback import parse_feedback
from whyspan.otlp.span import CONSUMER, PRODUCER

SECONDS = 10_000


class Week:
    """The ties are few, so that most traces have nothing to do with most others."""

    def __init__(self, seed, rounds=6):
        self.spans = Spans(seed)
        self.chance = self.spans.random
        self.lost, self.sessions, self.names = [], ["nowhere"], []
        episodes = [self.run] * 5 + [self.links, self.cycle, self.message, self.state, self.stray_tool, self.call]
        for episode in episodes * rounds:
            episode()
        for span in self.chance.sample(self.lost, 3):
            dropped = {names.DROPPED_COUNT: 1, names.DROPPED_TRACE_IDS: [span.trace_id]}
            self.add("dropped", None, dropped)
        untimed = self.add("untimed", None, model("m", "m"), service="worker")
        untimed.start_ns = untimed.end_ns = 0
        self.feedback = [
            parse_feedback(name, score, None, None, None).record()
            for name, score in zip(self.chance.sample(self.names, 8), [0, 0, 0, 1] * 2, strict=True)
        ]

    def maybe(self, share=0.2):
        return self.chance.random() < share

    def time(self, near=None):
        """Now and then a clock is far out."""
        return self.chance.uniform(1, SECONDS) if near is None or self.maybe(0.1) else near + self.chance.uniform(0, 9)

    def add(self, name, parent, attributes=None, near=None, **fields):
        start = self.time((parent.start_ns - EPOCH_NS) / 1e9 if parent else near)
        return self.spans.add(name, parent, attributes, start=start, end=start + self.chance.uniform(0, 30), **fields)

    def lose(self, span):
        self.spans.remove(span)
        self.lost.append(span)

    def run(self):
        run_id = f"run-{self.spans.new_id(8)}"
        session = self.chance.choice(self.sessions[1:] or ["first"]) if self.maybe() else f"s-{self.spans.new_id(8)}"
        about = {names.RUN_ID: run_id, names.SESSION_ID: session, names.RUN_LABEL: "job"}
        about |= {} if self.maybe() else {names.RUN_SOURCE: "cron"}
        about |= {names.SESSION_PARENT_ID: self.chance.choice(self.sessions)} if self.maybe(0.3) else {}
        about |= {names.SESSION_PARENT_ID: "nowhere"} if self.maybe(0.1) else {}
        self.sessions.append(session)
        queued = self.add("queued", None, about | {names.RUN_PHASE: "queued"})
        if self.maybe():
            self.lose(queued)
        earlier = None
        for _ in range(self.chance.choice([0, 1, 1, 1, 2, 2, 3])):
            earlier = self.attempt(about, queued, earlier)
        if self.maybe():  # Work that bears the run's id, in a trace with none of its phases.
            self.add("chat", None, {names.RUN_ID: run_id} | model("m", "m"), error="late" if self.maybe(0.5) else None)
        self.names.append(run_id)

    def attempt(self, about, queued, earlier):
        def links():
            return [link(queued, "trigger"), *([link(earlier, "retry")] if is_retry else [])]

        is_retry, outcome = earlier and self.maybe(0.6), self.chance.choice(["completed"] * 3 + ["failed", "suspended"])
        ending = about | {names.RUN_PHASE: "processed", names.RUN_OUTCOME: outcome}
        error = "it broke" if outcome == "failed" else None
        run = self.add("run", queued if self.maybe(0.4) else None, ending, links=links(), service="worker", error=error)
        for _ in range(self.chance.choice([0, 1, 1, 1, 1, 2])):
            self.add("processing", run, about | {names.RUN_PHASE: "processing"}, links=links(), service="worker")
        self.names.append(response := f"resp_{self.spans.new_id(12)}")
        chat = self.add("chat", run, model("m", "m") | {"gen_ai.response.id": response}, service="worker")
        self.names.append(chat.span_id)
        if self.maybe():
            self.lose(run)
        return run

    def links(self):
        cause = self.add("cause", self.add("root", None))
        for _ in range(3):
            self.add("effect", None, links=[link(cause, "input")])
        if self.maybe(0.6):
            self.add("child", cause)
            self.lose(cause)
        elif self.maybe(0.7):
            self.lose(cause)

    def cycle(self):
        ring = [self.add("step", None) for _ in range(3)]
        for effect, cause in zip(ring, ring[1:] + ring[: self.maybe(0.7)], strict=False):
            effect.links = [link(cause, "input")]

    def message(self):
        about = {"messaging.system": "kafka", "messaging.message.id": f"message-{self.spans.new_id(12)}"}
        sent = self.add("send", None, about, kind=PRODUCER)
        if self.maybe(0.8):
            self.add("process", None, about, kind=CONSUMER, links=[link(sent)] if self.maybe(0.4) else [])

    def state(self):
        uri, times = f"doc-{self.spans.new_id(6)}", sorted(self.time() for _ in range(5))
        for version, time in enumerate(times, 1):
            root, host = self.add("edit", None, near=time), "far" if self.maybe() else "app"
            for operation, seen in (("read", version - self.chance.choice([1, 1, 2])), ("write", version)):
                about = {names.RESOURCE_OPERATION: operation, names.RESOURCE_URI: uri}
                time += 1
                self.spans.add(
                    operation, root, about | {names.RESOURCE_VERSION: str(seen)}, start=time, end=time, service=host
                )

    def stray_tool(self):
        """A model asks for a tool, which runs in a trace of its own, or never. Another starts an agent so."""
        clock, task = Clock(), f"Find the order of the customer {self.spans.new_id(10)}"
        clock.now = began = self.time()
        agent = Agent(self.spans, clock, "Help me")

        def delegate(_):
            Agent(self.spans, clock, task, name="helper").say("It is on its way.")

        agent.call("research", {"task": task}, "done", within=delegate)
        call_id = agent.ask("search", {"query": task})
        if self.maybe(0.6):
            ran = tool_attributes("search", {"query": task}) | {"gen_ai.tool.call.id": call_id}
            self.add("search", None, ran, near=began + self.chance.choice([1, 3000]))

    def call(self):
        self.add("chat", None, model("m", "m"), service=self.chance.choice(["worker", "script"]))
        # A phase that is none belongs to no run.
        self.add("odd", None, {names.RUN_PHASE: "paused"})

    def batches(self, count):
        """In about the order of their ends, with some spans twice, and the feedback last."""
        ordered = sorted(self.spans, key=lambda span: span.end_ns)
        size = len(ordered) // count + 1
        batches = [ordered[max(first - 2, 0) : first + size] for first in range(0, len(ordered), size)]
        return [*batches, self.feedback]
