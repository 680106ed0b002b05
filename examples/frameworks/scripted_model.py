"""A stand-in for a model, on loopback: OpenAI's chat and Responses APIs, answered by a Python function."""

import json
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Chat:
    """What a request tells the model."""

    instructions: str = ""
    prompt: str = ""
    """The latest message from the user."""
    results: dict = field(default_factory=dict)
    """The latest result of each tool, by the tool's name."""


class Refusal(Exception):
    """Raise it in a script to answer with HTTP 400."""


def call(name, **arguments):
    return {"id": new_id("call"), "name": name, "arguments": json.dumps(arguments)}


def serve(script):
    """Returns the base URL. `script` takes a Chat, and returns text or a list of `call`s."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.script = script
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


def read_chat(request):
    chat, names = Chat(request.get("instructions") or ""), {}
    items = request.get("messages") or request["input"]
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        names |= {asked["id"]: asked["function"]["name"] for asked in item.get("tool_calls") or []}
        if item.get("type") == "function_call":
            names[item["call_id"]] = item["name"]
        elif answered := item.get("tool_call_id") or item.get("call_id"):
            chat.results[names.get(answered)] = text_of(item.get("content") or item.get("output"))
        elif item.get("role") in ("system", "developer"):
            chat.instructions += text_of(item["content"])
        elif item.get("role") == "user":
            chat.prompt = text_of(item["content"])
    return chat


def chat_completion(request, text, calls, tokens):
    """The whole body, and the same as a stream's events."""
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {"index": n, "id": c["id"], "type": "function", "function": {k: c[k] for k in ("name", "arguments")}}
            for n, c in enumerate(calls)
        ]
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens)}
    head = {"id": new_id("chatcmpl"), "created": 0, "model": request["model"], "usage": usage}
    choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    body = {**head, "object": "chat.completion", "choices": [{**choice, "message": message}]}
    return body, [{**head, "object": "chat.completion.chunk", "choices": [{**choice, "delta": message}]}]


def response(request, text, calls, tokens):
    output = [{**c, "type": "function_call", "id": new_id("fc"), "call_id": c["id"]} for c in calls]
    if text is not None:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output = [{"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}]
    body = {
        "id": new_id("resp"),
        "object": "response",
        "created_at": 0,
        "status": "completed",
        "model": request["model"],
        "instructions": request.get("instructions"),
        "output": [{**item, "status": "completed"} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": request.get("tools") or [],
        "usage": {
            "input_tokens": tokens[0],
            "output_tokens": tokens[1],
            "total_tokens": sum(tokens),
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    return body, [{"type": "response.completed", "sequence_number": 0, "response": body}]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(sent)
        try:
            reply = self.server.script(read_chat(request))
        except Refusal as refusal:
            self.answer(400, json.dumps({"error": {"message": str(refusal), "type": "invalid_request_error"}}))
            return
        text, calls = (reply, []) if isinstance(reply, str) else (None, reply)
        build = response if self.path.endswith("/responses") else chat_completion
        body, events = build(request, text, calls, (len(sent) // 4, len(str(reply)) // 4))
        if request.get("stream"):
            self.answer(200, "".join(f"data: {json.dumps(event)}\n\n" for event in events), "text/event-stream")
        else:
            self.answer(200, json.dumps(body))

    def answer(self, status, body, content_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
