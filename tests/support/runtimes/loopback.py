"""A scripted model that speaks OpenAI's chat API, and an OTLP sink, on one loopback port."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.receiver import eventually

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


def call(tool, **arguments):
    return {"name": tool, "arguments": json.dumps(arguments)}


def wait_until(condition, what):
    try:
        return eventually(condition, 300, pause=0.2)
    except AssertionError:
        raise AssertionError(f"gave up waiting for {what}") from None


class Gate:
    """A reply that the model holds back until it is opened."""

    def __init__(self, reply):
        self.reply, self.reached, self.opened = reply, threading.Event(), threading.Event()

    def __call__(self, _):
        self.reached.set()
        self.opened.wait(600)
        return self.reply


class Loopback(ThreadingHTTPServer):
    """`script` maps a phrase of a user's message to the replies that follow it, in order.

    A reply is a text, a list of tool calls, an HTTP status, or a function of the request that gives one of these.
    """

    def __init__(self, script=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script or {}
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.exports, self.export_headers, self.export_statuses = [], [], []
        self.sink_is_down = False
        self.call_numbers = itertools.count(1)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def save(self, path):
        path.write_bytes(b"".join(body + b"\n" for body in self.exports))
        return path

    def spans(self):
        """With their attributes as a plain dictionary."""
        return [
            span | {"attributes": {pair["key"]: next(iter(pair["value"].values())) for pair in span["attributes"]}}
            for body in list(self.exports)
            for span in json.loads(body)["resourceSpans"][0]["scopeSpans"][0]["spans"]
        ]

    def reply_to(self, request):
        if not request.get("tools"):
            return "A title"
        messages = request["messages"]
        for position, message in reversed(list(enumerate(messages))):
            said = json.dumps(message.get("content")) if message["role"] == "user" else ""
            if replies := next((replies for phrase, replies in self.script.items() if phrase in said), None):
                step = sum(later["role"] == "assistant" for later in messages[position:])
                reply = replies[min(step, len(replies) - 1)]
                return reply(request) if callable(reply) else reply
        return "The script has no reply."


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path == "/v1/traces":
            if self.server.sink_is_down:
                return
            status = self.server.export_statuses.pop(0) if self.server.export_statuses else 200
            self.server.export_headers.append(self.headers)
            if status == 200:
                self.server.exports.append(body)
            self._send(status, "application/json", "{}")
            return
        request = json.loads(body)
        reply = self.server.reply_to(request)
        if isinstance(reply, int):
            # As some providers do, it repeats the key.
            message = f"the scripted model refused {self.headers['authorization'].split()[-1]}"
            self._send(reply, "application/json", json.dumps({"error": {"message": message}}))
        else:
            self._send(200, "text/event-stream", "".join(f"data: {data}\n\n" for data in self._stream(request, reply)))

    def _stream(self, request, reply):
        if isinstance(reply, str):
            delta, reason = {"content": reply}, "stop"
        else:
            calls = [
                {"index": index, "id": f"call{next(self.server.call_numbers):05}", "type": "function", "function": each}
                for index, each in enumerate(reply)
            ]
            delta, reason = {"tool_calls": calls}, "tool_calls"
        chunk = {"id": "scripted", "object": "chat.completion.chunk", "created": 0, "model": request["model"]}
        yield json.dumps(chunk | {"choices": [{"index": 0, "delta": {"role": "assistant"} | delta}]})
        yield json.dumps(chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": USAGE})
        yield "[DONE]"

    def _send(self, status, content_type, text):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
