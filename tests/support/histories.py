"""Histories of runs, healthy or with one fault, as a runtime that uses the plain OpenTelemetry API emits them."""

from opentelemetry import trace
from opentelemetry.trace import Link, NonRecordingSpan, SpanContext, SpanKind

FAULTS = {
    "no attempt": "never_started",
    "no run span": "never_finished",
    "no queued span": "missing_queued",
    "queued span lost": "missing_queued",
    "no marker": "missing_processing",
    "two markers": "duplicate_phase",
    "died and redelivered": "redelivered",
    "completed twice": "redelivered",
    "retry died": "never_finished",
    "retry never taken": "never_started",
    "no session": "missing_attribute",
    "no source": "missing_attribute",
    "no run id on queued": "missing_attribute",
    "no run id on processing": "missing_attribute",
    "no run id on processed": "missing_attribute",
    "bad outcome": "missing_attribute",
    "no parent session": "missing_attribute",
    "unknown parent session": "missing_parent_session",
    "call outside": "unattributed_work",
    "parent lost": "missing_parent",
    "cause lost": "dangling_link",
}
MODEL_CALL = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"}
LOST = "lost in transit"


def under(span):
    return trace.set_span_in_context(span) if span else trace.set_span_in_context(trace.INVALID_SPAN)


def remote(span):
    context = span.get_span_context()
    return NonRecordingSpan(SpanContext(context.trace_id, context.span_id, True, context.trace_flags))


def typed(span, kind):
    return [Link(span.get_span_context(), {"whyspan.link.type": kind})] if span else []


class History:
    """`tracers` are hosts. Spans named LOST are to be dropped on the way to the store."""

    def __init__(self, random, tracers, name):
        self.random, self.tracers, self.name, self.runs = random, tracers, name, 0

    def emit(self, fault=None):
        faulty = self.random.randrange(3)
        for number in range(3):
            self.run(self.random.choice(self.tracers), None, None, 0, fault if number == faulty else None)

    def run(self, tracer, caller, parent_session, depth, fault):
        self.runs += 1
        identity = {"whyspan.run.id": f"{self.name}-r{self.runs}", "session.id": f"{self.name}-s{self.runs}"}
        identity["whyspan.run.source"] = "subagent" if caller or "parent session" in str(fault) else "cron"
        if parent_session or fault == "unknown parent session":
            identity["whyspan.session.parent_id"] = parent_session or f"{self.name}-nobody"
        identity.pop({"no session": "session.id", "no source": "whyspan.run.source"}.get(fault), None)
        if fault == "call outside":
            tracer.start_span("stray", under(None), attributes=MODEL_CALL).end()

        def phase(name):
            attributes = {**identity, "whyspan.run.phase": name}
            return {
                key: value
                for key, value in attributes.items()
                if (key, fault) != ("whyspan.run.id", f"no run id on {name}")
            }

        def queue(tracer, parent, name="queued"):
            span = tracer.start_span(name, under(parent), SpanKind.PRODUCER, phase("queued"))
            span.end()
            return tracer, span

        def attempt(queued, outcome, follows=(), markers=1, faulty_work=None):
            sender, cause = queued or (tracer, None)
            worker = self.random.choice(self.tracers)
            cause = remote(cause) if cause and worker is not sender else cause
            links = lambda: [*typed(cause, "trigger"), *(typed(*follows) if follows else ())]  # noqa: E731
            new_trace = not str(fault).startswith("no run id") and self.random.random() < 0.3
            span = worker.start_span(
                "run", under(None if new_trace else cause), SpanKind.CONSUMER, phase("processed"), links()
            )
            for _ in range(markers):
                worker.start_span("marker", under(span), attributes=phase("processing"), links=links()).end()
            self.work(worker, span, identity.get("session.id"), depth, outcome, faulty_work)
            if outcome:
                span.set_attribute("whyspan.run.outcome", outcome)
                span.end()
            return worker, span

        queued = (
            None
            if fault == "no queued span"
            else queue(tracer, caller, LOST if fault == "queued span lost" else "queued")
        )
        if fault == "no attempt":
            return
        follows = ()
        detour = (
            "retry"
            if str(fault).startswith("retry")
            else None
            if fault
            else self.random.choice([None, None, "retry", "resume"])
        )
        if detour:
            worker, earlier = attempt(queued, "failed" if detour == "retry" else "suspended")
            follows = (earlier, detour)
            if fault == "retry never taken" or self.random.random() < 0.5:
                queued = queue(worker, earlier)
            if fault == "retry never taken":
                return
        if fault in ("died and redelivered", "completed twice"):
            attempt(queued, None if fault == "died and redelivered" else "completed")
        outcome = {"no run span": None, "retry died": None, "bad outcome": "done"}.get(fault, "completed")
        markers = {"no marker": 0, "two markers": 2}.get(fault, 1)
        if not fault and self.random.random() < 0.3:
            outcome = self.random.choice(["failed", "cancelled", "skipped", "suspended"])
            markers = 0 if outcome in ("cancelled", "skipped") else 1
        attempt(queued, outcome, follows, markers, fault)

    def work(self, tracer, run_span, session, depth, finishes, fault):
        links = []
        if fault == "cause lost":
            cause = tracer.start_span(LOST, under(self.random.choice([run_span, None])))
            cause.end()
            links = typed(cause, "input")
        agent = tracer.start_span(LOST if fault == "parent lost" else "agent", under(run_span), links=links)
        for _ in range(self.random.randint(1, 2)):
            tracer.start_span("chat", under(agent), attributes=MODEL_CALL).end()
        if session and not fault and depth < 2 and self.random.random() < 0.4:
            self.run(tracer, agent, session, depth + 1, None)
        if finishes:
            agent.end()
