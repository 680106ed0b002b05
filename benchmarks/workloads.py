"""Seeded spans, as OTLP requests."""

import json
import random
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, count, islice
from typing import Any

import numpy as np

from whyspan.contract import names
from whyspan.otlp.encoding import encode_protobuf
from whyspan.otlp.span import CLIENT, CONSUMER, FLAG_KNOWS_REMOTE, INTERNAL, PRODUCER, Link, Resource, Scope, Span

REQUEST_SPANS = 512
REQUEST_BYTES = 4 << 20
TRACE_SPANS = 50
FAILING_SHARE = 0.02

# Ids end alike and times begin alike, so that `_repeated` can find them in the encoded bytes.
_ID_MARK = "a7e3915c"
_EPOCH_NS = 0x184A00 << 40
_ROUND = "round0000"
_POOL_SPANS = 64_000
_TRACE_GAP_NS = 10**8

# The commonest words are real, and some of the rest are those that make redaction look twice.
_COMMON = "the to and of a in is for you that it on with this your order be are we can not from have will was at"
_LOOKALIKES = ["key", "token", "password", "passenger", "task-list", "https://example.com/help", "secret", "Asia"]
_TOOLS = ["search_orders", "read_file", "get_weather", "query_database", "send_email", "fetch_page", "run_tests"]


class Agents:
    """Runs that follow the convention, with model and tool calls in OpenTelemetry's GenAI attributes."""

    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(seed)
        syllables = [a + b + c for a in "bcdfghlmnprstvw" for b in "aeiou" for c in ("", "n", "r", "s", "t")]
        rare = ["".join(self._random.choices(syllables, k=self._random.randint(1, 3))) for _ in range(5000)]
        self._words = _COMMON.split() + rare[:300] + _LOOKALIKES + rare[300:]
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self._words) + 1)))
        self._resource = Resource({"service.name": "bench", "telemetry.sdk.language": "python"})
        self._scope = Scope("bench", "1.0")
        self._earlier: list[Span] = []

    def steps(self) -> Iterator[Span]:
        """50 spans a trace, 12 attributes with about 600 bytes of text, and 1 to 3 links on a fifth of them."""
        for number in count():
            yield from self.run(number, calls=TRACE_SPANS - 3, history=False)

    def chats(self, turns: int = 24) -> Iterator[Span]:
        """Each model call repeats the whole conversation so far."""
        for number in count():
            yield from self.run(number, calls=2 * turns - 1, history=True)

    def session(self, spans: int) -> Iterator[Span]:
        """One trace of so many spans, in the order in which they end. Each turn is an agent over 3 to 7 calls."""
        trace, clock = self._id() + self._id(), count(_EPOCH_NS, 10**7)
        about = {"gen_ai.conversation.id": f"session-{self._id()}"}
        agent = about | {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "assistant"}

        def begin(name: str, parent: Span | None, kind: int, attributes: dict[str, Any]) -> Span:
            made = Span(trace, self._id(), parent and parent.span_id, name, kind, next(clock))
            made.attributes, made.flags = attributes | about, FLAG_KNOWS_REMOTE
            made.resource, made.scope = self._resource, self._scope
            return made

        def end(span: Span) -> Span:
            span.end_ns = next(clock)
            return span

        root, left = begin("session", None, INTERNAL, {}), spans - 1
        while left:
            turn = begin("invoke_agent assistant", root, INTERNAL, agent)
            calls = list(self._calls(self._random.choice((3, 5, 7)), history=False))[: left - 1]
            for name, kind, attributes in calls:
                call = begin(name, turn, kind, attributes)
                if kind == INTERNAL and self._random.random() < FAILING_SHARE:
                    call.status, call.status_message = 2, "TimeoutError: the tool did not answer"
                    del call.attributes["gen_ai.tool.call.result"]
                yield end(call)
            yield end(turn)
            left -= len(calls) + 1
        yield end(root)

    def run(self, number: int, calls: int, history: bool) -> Iterator[Span]:
        trace, start = self._id() + self._id(), _EPOCH_NS + number * _TRACE_GAP_NS
        stamp = {names.RUN_ID: f"{self._id()[:8]}-{_ROUND}", names.SESSION_ID: f"session-{number // 5}-{_ROUND}"}
        about = {**stamp, names.RUN_SOURCE: "chat", names.RUN_LABEL: self._text(4)}
        failed = self._random.random() < FAILING_SHARE

        def span(name: str, parent: Span | None, kind: int, at: int, length: int, attributes: dict[str, Any]) -> Span:
            began = start + at * 10**7 + self._random.randrange(10**6)
            made = Span(trace, self._id(), parent and parent.span_id, name, kind, began, began + length * 10**6)
            made.attributes, made.flags = attributes, FLAG_KNOWS_REMOTE
            made.resource, made.scope = self._resource, self._scope
            return made

        queued = span("queued", None, PRODUCER, 0, 0, {**about, names.RUN_PHASE: "queued"})
        ending = {names.RUN_PHASE: "processed", names.RUN_OUTCOME: "failed" if failed else "completed"}
        run = span("run", queued, CONSUMER, 1, (calls + 3) * 10, about | ending)
        marker = span("processing", run, INTERNAL, 2, 0, {**about, names.RUN_PHASE: "processing"})
        run.links, marker.links = [_link(queued, "trigger")], [_link(queued, "trigger")]
        done: list[Span] = []
        for position, (name, kind, attributes) in enumerate(self._calls(calls, history)):
            call = span(name, run, kind, position + 3, self._random.randint(1, 8), attributes | stamp)
            if len(done) > 2 and self._random.random() < 0.2:
                call.links = [_link(cause, "input") for cause in self._random.sample(done, self._random.randint(1, 3))]
            done.append(call)
        # Within a session, a run builds on the one before.
        if number % 5:
            done[0].links.append(_link(self._earlier[-1], "input"))
        if failed:
            for broken in (done[-1], run):
                broken.status, broken.status_message = 2, "TimeoutError: the model did not answer"
        self._earlier = done
        yield from (queued, marker, *done, run)

    def _calls(self, calls: int, history: bool) -> Iterator[tuple[str, int, dict[str, Any]]]:
        """A model asks for a tool, and the tool answers, until the model has the last word."""
        size = 3 if history else 1
        messages = [_message("system", _said(self._text(200))), _message("user", _said(self._text(40)))]
        for left in range(calls // 2, -1, -1):
            tool, call_id, arguments = self._random.choice(_TOOLS), f"call_{self._id()[:8]}", {"query": self._text(6)}
            request = {"type": "tool_call", "id": call_id, "name": tool, "arguments": arguments}
            reply = _message("assistant", _said(self._text(8 * size)), *([request] if left else []))
            prompt = messages if history else [_message("user", _said(self._text(36)))]
            model = {
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": "openai",
                "gen_ai.request.model": "gpt-4o",
                "gen_ai.response.model": "gpt-4o",
                "gen_ai.request.temperature": 0.2,
                "gen_ai.usage.input_tokens": sum(map(len, prompt)) // 4,
                "gen_ai.usage.output_tokens": len(reply) // 4,
                "gen_ai.input.messages": f"[{','.join(prompt)}]",
                "gen_ai.output.messages": f"[{reply}]",
                "server.address": "llm.example.com",
            }
            yield "chat gpt-4o", CLIENT, model
            if not left:
                return
            result = self._text(76 * size)
            execution = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.agent.name": "assistant",
                "gen_ai.tool.name": tool,
                "gen_ai.tool.type": "function",
                "gen_ai.tool.call.id": call_id,
                "gen_ai.tool.call.arguments": json.dumps(arguments),
                "gen_ai.tool.call.result": result,
                "code.function.name": f"tools.{tool}",
                "app.cache_hit": self._random.random() < 0.3,
                "app.result_count": self._random.randrange(100),
            }
            yield f"execute_tool {tool}", INTERNAL, execution
            messages += [reply, _message("tool", {"type": "tool_call_response", "id": call_id, "response": result})]

    def _id(self) -> str:
        return f"{self._random.getrandbits(32):08x}{_ID_MARK}"

    def _text(self, words: int) -> str:
        return " ".join(self._random.choices(self._words, cum_weights=self._weights, k=words))


def _link(cause: Span, kind: str) -> Link:
    return Link(cause.trace_id, cause.span_id, {names.LINK_TYPE: kind}, FLAG_KNOWS_REMOTE)


def _said(text: str) -> dict[str, str]:
    return {"type": "text", "content": text}


def _message(role: str, *parts: object) -> str:
    return json.dumps({"role": role, "parts": parts}, separators=(",", ":"))


def encoded(spans: Iterable[Span]) -> Iterator[bytes]:
    batch: list[Span] = []
    size = 0
    for span in spans:
        batch.append(span)
        size += len(span.attributes.get("gen_ai.input.messages", ""))
        if len(batch) == REQUEST_SPANS or size >= REQUEST_BYTES:
            yield encode_protobuf(batch)
            batch, size = [], 0
    if batch:
        yield encode_protobuf(batch)


def requests(workload: str, spans: int, seed: int = 0) -> Iterator[bytes]:
    """`workload` is "steps", "chats", or a number of turns for one long chat after another."""
    agents = Agents(seed)
    if workload != "steps":
        source = agents.chats() if workload == "chats" else agents.chats(int(workload))
        return _repeated(list(encoded(islice(source, spans))), [seed * 1000])
    pool = list(encoded(islice(agents.steps(), min(spans, _POOL_SPANS))))
    rounds = range(seed * 1000, seed * 1000 - (-spans // _POOL_SPANS))
    return islice(_repeated(pool, rounds), -(-spans // REQUEST_SPANS))


def _repeated(pool: list[bytes], rounds: Iterable[int]) -> Iterator[bytes]:
    """The same requests again with new ids and later times, as making spans costs more than storing them."""
    mark, epoch = re.escape(bytes.fromhex(_ID_MARK)), re.escape(_EPOCH_NS.to_bytes(8, "little")[5:])
    places = [(_words_ending(mark, body), _words_ending(epoch, body)) for body in pool]
    for number in rounds:
        # Multiplying by an odd number keeps distinct ids distinct.
        key = np.uint64(random.Random(number).getrandbits(64) | 1)
        for body, (ids, times) in zip(pool, places, strict=True):
            data = np.frombuffer(body, np.uint8).copy()
            data[ids] = (data[ids].view("<u8") * key).byteswap().view(np.uint8)
            later = np.uint64(number * _POOL_SPANS // TRACE_SPANS * _TRACE_GAP_NS)
            data[times] = (data[times].view("<u8") + later).view(np.uint8)
            yield data.tobytes().replace(_ROUND.encode(), b"round%04d" % number)


def _words_ending(pattern: bytes, body: bytes) -> Any:
    ends = np.array([found.end() for found in re.finditer(pattern, body)], np.int32)
    return (ends[:, None] + np.arange(-8, 0, dtype=np.int32)).ravel()
