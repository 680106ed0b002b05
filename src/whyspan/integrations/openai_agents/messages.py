"""A model call on the chat API or the Responses API, in OpenTelemetry's GenAI vocabulary."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from whyspan.sdk.content import as_text

MAX_HISTORY_CHARACTERS = 262_144
TOOL_CALL, TOOL_RESPONSE = "tool_call", "tool_call_response"

Part = dict[str, Any]
Message = dict[str, Any]


@dataclass
class ModelCall:
    attributes: dict[str, Any] = field(default_factory=dict)
    answered: list[str] = field(default_factory=list)
    """The ids of the tool calls whose results it was given."""
    asked: list[Part] = field(default_factory=list)
    response_id: str | None = None
    previous_response_id: str | None = None


def read_model_call(data: Any) -> ModelCall:
    """`data` is a generation span's or a response span's. Without sensitive data, the SDK leaves most of it empty."""
    response = _get(data, "response")
    output = _get(response, "output") or _get(data, "output") or []
    if len(output) == 1 and _get(output[0], "object") == "response":
        # A streamed chat call comes wrapped as a response, whose id and model the SDK made up.
        output = _get(output[0], "output")
    given = _get(data, "input") or []
    inputs = list(_messages([{"role": "user", "content": given}] if isinstance(given, str) else given))
    outputs = [part for message in _messages(output) for part in message["parts"]]
    asked = [part for part in outputs if part["type"] == TOOL_CALL]
    reply = {"role": "assistant", "parts": outputs, "finish_reason": TOOL_CALL if asked else "stop"}
    usage = _get(data, "usage") or _get(response, "usage")
    instructions = _get(response, "instructions")
    # Settings can hold keys, in headers and in the URL, so the host is all that is taken from them.
    server = urlsplit(str(_get(_get(data, "model_config"), "base_url") or ""))
    attributes = {
        "gen_ai.request.model": _get(data, "model"),
        "gen_ai.response.model": _get(response, "model"),
        "gen_ai.response.id": _get(response, "id"),
        "gen_ai.usage.input_tokens": _get(usage, "input_tokens"),
        "gen_ai.usage.output_tokens": _get(usage, "output_tokens"),
        "gen_ai.usage.cache_read.input_tokens": _get(_get(usage, "input_tokens_details"), "cached_tokens") or None,
        "gen_ai.system_instructions": _json(_text_parts(instructions)) if instructions else None,
        "gen_ai.input.messages": _newest(inputs) if inputs else None,
        "gen_ai.output.messages": _json([reply]) if outputs else None,
        "server.address": server.hostname,
        "server.port": server.port,
    }
    return ModelCall(
        {key: value for key, value in attributes.items() if value is not None},
        [part["id"] for message in inputs for part in message["parts"] if part["type"] == TOOL_RESPONSE],
        asked,
        _get(response, "id"),
        _get(response, "previous_response_id"),
    )


def _get(item: Any, name: str) -> Any:
    return item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)


def _messages(items: Any) -> Iterator[Message]:
    for item in items:
        kind, role = _get(item, "type"), _get(item, "role")
        if kind == "function_call":
            yield {"role": "assistant", "parts": [_tool_call(_get(item, "call_id"), item)]}
        elif kind == "function_call_output":
            yield _tool_response(_get(item, "call_id"), _get(item, "output"))
        elif role == "tool":
            yield _tool_response(_get(item, "tool_call_id"), _get(item, "content"))
        elif role:
            calls = [_tool_call(_get(call, "id"), _get(call, "function")) for call in _get(item, "tool_calls") or ()]
            yield {"role": role, "parts": _text_parts(_get(item, "content") or _get(item, "refusal")) + calls}
        elif kind:
            # Reasoning and hosted tools: their bodies can be encrypted, or hold images or a server's credentials.
            yield {"role": "assistant", "parts": [{"type": kind}]}


def _text_parts(content: Any) -> list[Part]:
    pieces = [{"text": content}] if isinstance(content, str) else content or ()
    return [
        {"type": "text", "content": as_text(text)}
        if (text := _get(piece, "text") or _get(piece, "refusal"))
        else {"type": _get(piece, "type") or "unknown"}
        for piece in pieces
    ]


def _tool_call(call_id: str, function: Any) -> Part:
    arguments = as_text(_get(function, "arguments") or "")
    return {"type": TOOL_CALL, "id": call_id, "name": _get(function, "name"), "arguments": arguments}


def _tool_response(call_id: str, content: Any) -> Message:
    text = "\n".join(part.get("content", f"[{part['type']}]") for part in _text_parts(content))
    return {"role": "tool", "parts": [{"type": TOOL_RESPONSE, "id": call_id, "response": text}]}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _newest(messages: list[Message]) -> str:
    """Whole messages are dropped, so that what is left is still JSON."""
    kept: list[str] = []
    room = MAX_HISTORY_CHARACTERS
    for message in reversed(messages):
        text = _json(message)
        room -= len(text)
        if room < 0 and kept:
            break
        kept.append(text)
    return f"[{', '.join(reversed(kept))}]"
