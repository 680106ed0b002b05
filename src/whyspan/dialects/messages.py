"""A model call's messages as a flat list of parts, from any of the shapes that providers and frameworks write."""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from whyspan.dialects.content import LONGEST_PLACEHOLDER, as_text, decoded, mapping, recorded

TEXT, CALL, RESULT, REASONING = "text", "tool_call", "tool_result", "reasoning"
OMITTED = "omitted"
"""The type of a part that stands where the span has lost messages."""
SYSTEM, USER, ASSISTANT, TOOL_ROLE = "system", "user", "assistant", "tool"

_ROLES = {
    **dict.fromkeys(("system", "developer"), SYSTEM),
    **dict.fromkeys(("assistant", "model", "ai", "tool-call"), ASSISTANT),
    **dict.fromkeys(("tool", "function", "tool-response"), TOOL_ROLE),
}
# LangChain names a message's role by its type or its class.
_MESSAGE_TYPES = {
    spelling: role
    for name, role in (("System", SYSTEM), ("Human", USER), ("AI", ASSISTANT), ("Tool", TOOL_ROLE))
    for spelling in (name.lower(), f"{name}Message", f"{name}MessageChunk")
}
_CALL_TYPES = ("tool_call", "tool-call", "tool_use", "function_call", "function")
_PROVIDER_CALL_TYPES = ("server_tool_call", "server_tool_use", "mcp_tool_use")
_RESULT_ENDINGS = ("tool_call_response", "tool-result", "tool_result", "_call_output")
_RESPONSE_KEYS = {"type", "id", "response"}
_REASONING_TYPES = ("reasoning", "thinking", "redacted_thinking", "redacted-reasoning", "reasoning_content")
_MEDIA_TYPES = ("blob", "image", "audio", "video", "binary")
_BODY_KEYS = ("parts", "contents", "content", "message", "text", "message_content", "refusal", "blocks")
# Where a whole request or response keeps its messages.
_LIST_KEYS = ("messages", "choices", "generations", "candidates", "output", "input")
# Some instrumentation keeps nothing of a provider's own tool but the id or the type that the provider gave the call.
_PROVIDER_CALL_ID = re.compile(r"(?:ws|fs|ci|ig|mcp|srvtoolu|mcptoolu)_[0-9A-Za-z]{8,}")
_PROVIDER_TOOLS = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")
_CALL_WRAPPERS = ("toolUse", "function_call", "functionCall", "tool_call")
_RESULT_WRAPPERS = ("toolResult", "function_response", "functionResponse")
_ID_KEYS = ("tool_call_id", "toolCallId", "toolUseId", "tool_use_id", "call_id", "id")
_OPENS_AS_JSON = re.compile(r'[\s\[]*\{\s*"')
_NAMES_MESSAGES = re.compile(r'"(?:role|parts|messages|lc)"\s*:|"type"\s*:\s*"(?:text|system|human|function_call)')
_THOUGHT = re.compile(r"<(think|thinking)>(.*?)</\1>\s*", re.DOTALL)
_MAX_DEPTH = 12
_LONG_HISTORY_CHARACTERS = 1000


class Part(NamedTuple):
    role: str
    type: str
    content: Any
    """The text, a call's arguments, or a tool's result."""
    call_id: str | None = None
    tool: str | None = None
    by_provider: bool | None = None
    """True where the message says that the provider ran this call itself."""


CUT = Part("", OMITTED, "cut by a limit on an attribute's length")
DROPPED = Part("", OMITTED, "dropped by a limit on the number of attributes")
_recent: deque[tuple[str, str, tuple[Part, ...]]] = deque(maxlen=8)


class Conversation(NamedTuple):
    prompt: list[Part]
    reply: list[Part]


def parse_messages(messages: Any, role: str = USER) -> list[Part]:
    """One message or a list of them, as values or as JSON. `role` is for those that state none."""
    parts: list[Part] = []
    if isinstance(messages, str) and len(messages) > _LONG_HISTORY_CHARACTERS and messages.endswith("}]"):
        return _parse_history(messages, role)
    if messages:
        if isinstance(value := decoded(messages), str):
            return _parse_text(value, role)
        _collect_all(value, role, parts)
    return parts


def _parse_text(text: str, role: str) -> list[Part]:
    """It is plain text, or what a limit on length has left of messages in JSON."""
    parts: list[Part] = []
    if not _OPENS_AS_JSON.match(text) or not _NAMES_MESSAGES.search(text):
        _collect(text, role, 0, parts)
        return parts
    from pydantic_core import from_json

    # A note such as `...[truncated]` may follow the cut.
    for left in (text, text.partition("\n")[0], text[: text.rfind("}") + 1]):
        with suppress(ValueError, TypeError):
            _collect_all(from_json(left, allow_partial="trailing-strings"), role, parts)
        if parts:
            return [*parts, CUT]
    return [Part(role, TEXT, text), CUT]


def _collect_all(messages: Any, role: str, parts: list[Part]) -> None:
    """Most messages are in the GenAI convention's own shape, which is read here without a call for each part."""
    for message in messages if type(messages) is list else (messages,):
        if type(message) is not dict or type(body := message.get("parts")) is not list:
            _collect(message, role, 0, parts)
            continue
        speaker = _ROLES.get(stated.lower(), USER) if type(stated := message.get("role")) is str else role
        for part in body:
            get = part.get if type(part) is dict else {}.get
            kind = get("type")
            if (
                kind == TEXT
                and type(said := get("content")) is str
                and (len(said) > LONGEST_PLACEHOLDER or (len(part) == 2 and recorded(said)))
                and said[0] != "<"
            ):
                parts.append(Part(speaker, TEXT, said))
            elif kind == CALL and type(call_id := get("id")) is str and type(tool := get("name")) is str:
                parts.append(
                    Part(ASSISTANT, CALL, get("arguments"), call_id or None, tool, get("builtin") is True or None)
                )
            elif kind == "tool_call_response" and part.keys() == _RESPONSE_KEYS and type(call_id := part["id"]) is str:
                parts.append(Part(TOOL_ROLE, RESULT, part["response"], call_id or None))
            else:
                _collect(part, speaker, 1, parts)


def _parse_history(history: str, role: str) -> list[Part]:
    """An agent's prompt is its last one and a little more, so only that little is parsed."""
    parts: list[Part] = []
    rest = history
    for start, start_role, known in tuple(_recent):
        if start_role == role and history.startswith(",", len(start)) and history.startswith(start):
            parts, rest = list(known), f"[{history[len(start) + 1 :]}"
            break
    if isinstance(messages := decoded(rest), list):
        _collect_all(messages, role, parts)
        _recent.appendleft((history[:-1], role, tuple(parts)))
        return parts
    return _parse_text(history, role)


def run_by_provider(call: Part, reply: Sequence[Part]) -> bool:
    """Whether the model's provider ran this call of the reply, so that the application has no span for it."""
    if call.by_provider or call.tool in _PROVIDER_TOOLS or _PROVIDER_CALL_ID.fullmatch(call.call_id or ""):
        return True
    return any(
        part.type == RESULT and part.call_id == call.call_id and part.tool in (None, call.tool) for part in reply
    )


def parse_flattened(attributes: Mapping[str, Any], prefix: str, *, has_dropped: bool) -> list[Part]:
    """A prompt with an attribute for each field. At their limit of attributes, some SDKs drop the oldest."""
    tree = _tree(attributes, prefix)
    messages = _numbered(tree)
    # Some instrumentation counts its messages from one.
    if not messages or "0" in tree or ("1" in tree and not has_dropped):
        return parse_messages(messages)
    first = mapping(messages[0])
    has_role = "role" in mapping(first.get("message", first))
    # Without its role, what is left of the first message could be anyone's.
    return [DROPPED, *parse_messages(messages if has_role else messages[1:] or messages)]


def unflatten(attributes: Mapping[str, Any], prefix: str) -> list[Any]:
    """The list that was written as `prefix.0.role`, `prefix.0.content` and so on."""
    return _numbered(_tree(attributes, prefix))


def _tree(attributes: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    prefix += "."
    for key, value in attributes.items():
        if key.startswith(prefix):
            *path, last = key[len(prefix) :].split(".", 2 * _MAX_DEPTH)
            branch = tree
            for name in path:
                if not isinstance(branch.get(name), dict):
                    branch[name] = {}
                branch = branch[name]
            branch.setdefault(last, value)
    return tree


def unwrapped(result: Any) -> Any:
    """A tool's result without the envelope of text blocks that carries it to a model."""
    value = decoded(result)
    if isinstance(value, dict) and value.keys() == {"type", "value"}:
        return value["value"]
    if isinstance(value, list) and value and all(map(_is_block, value)):
        blocks = [block.get("text", block.get("json")) for block in value]
        return blocks[0] if len(blocks) == 1 else "\n".join(map(as_text, blocks))
    return result


def _is_block(item: Any) -> bool:
    return isinstance(item, dict) and item.keys() - {"type"} in ({"text"}, {"json"})


def _numbered(items: Any) -> list[Any]:
    if isinstance(items, dict):
        return [items[key] for key in sorted((key for key in items if key.isdecimal() and len(key) < 9), key=int)]
    return items if isinstance(items, list) else []


def _first(item: Mapping[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := item.get(key)) is not None:
            return value
    return None


def _name(item: Mapping[str, Any], *keys: str) -> str | None:
    for key in keys:
        if key in item and isinstance(value := item[key], str) and value:
            return value
    return None


def _call(item: Mapping[str, Any], *, by_provider: bool = False) -> Part:
    item = item["tool_call"] if isinstance(item.get("tool_call"), dict) else item
    inner = _first(item, "function", "custom")
    function = inner if isinstance(inner, dict) else item
    arguments = _first(function, "arguments", "args", "input", "server_tool_call", "action", "queries", "code")
    stated = by_provider or item.get("providerExecuted") is True or None
    return Part(ASSISTANT, CALL, arguments, _name(item, *_ID_KEYS), _name(function, "name", "toolName"), stated)


def _result(item: Mapping[str, Any]) -> Part:
    content = _first(item, "response", "result", "output", "content", "server_tool_call_response")
    return Part(TOOL_ROLE, RESULT, content, _name(item, *_ID_KEYS), _name(item, "name", "toolName"))


def _collect(item: Any, role: str, depth: int, parts: list[Part]) -> None:
    if depth > _MAX_DEPTH:
        return
    if isinstance(item, dict):
        kind = _name(item, "type") or ""
        if kind in _REASONING_TYPES or item.get("thought") is True or item.get("role") in _REASONING_TYPES:
            _collect_reasoning(item, depth, parts)
        elif kind == TEXT and isinstance(said := item.get("content") or item.get("text"), str):
            item = said
        elif kind.endswith(_RESULT_ENDINGS) or (kind == "function" and "content" in item):
            parts.append(_result(item))
        elif kind in _CALL_TYPES or (not kind and "toolName" in item):
            parts.append(_call(item))
        elif kind in _PROVIDER_CALL_TYPES or kind.endswith("_call"):
            _collect_built_in_call(item, kind, parts)
        elif kind not in _MEDIA_TYPES:
            _collect_message(item, role, depth, parts)
    elif isinstance(item, list):
        for member in item:
            _collect(member, role, depth + 1, parts)
    if isinstance(item, str) and item and recorded(item):
        parts += spoken(item, role)


def spoken(said: str, role: str) -> list[Part]:
    """Open models begin a reply with their reasoning in tags, and many servers leave it there."""
    if role == ASSISTANT and said[:1] == "<" and (found := _THOUGHT.match(said)):
        halves = ((REASONING, found[2].strip()), (TEXT, said[found.end() :]))
        return [Part(role, kind, half) for kind, half in halves if half]
    return [Part(role, TEXT, said)]


def _collect_reasoning(item: dict[str, Any], depth: int, parts: list[Part]) -> None:
    said: list[Part] = []
    _collect([item.get(key) for key in ("summary", "thinking", "reasoning", "content", "text")], ASSISTANT, depth, said)
    parts += (part._replace(type=REASONING) for part in said if part.type == TEXT)


def _collect_built_in_call(item: dict[str, Any], kind: str, parts: list[Part]) -> None:
    """In the Responses API, only a call that the application must answer has a `call_id`."""
    call = _call(item, by_provider=kind in _PROVIDER_CALL_TYPES or "call_id" not in item)
    parts.append(call := call._replace(tool=call.tool or kind))
    if (result := _first(item, "output", "outputs", "results", "error")) is not None:
        parts.append(Part(TOOL_ROLE, RESULT, result, call.call_id, call.tool))


def _collect_message(item: dict[str, Any], role: str, depth: int, parts: list[Part]) -> None:
    kind = _name(item, "type")
    if kind == "constructor" and isinstance(path := item.get("id"), list) and path:
        kind = str(path[-1])
    if kind in _MESSAGE_TYPES or "lc" in item:
        role = _MESSAGE_TYPES.get(kind or "", role)
        item = inner if isinstance(inner := _first(item, "kwargs", "data"), dict) else item
    if isinstance(stated := item.get("role"), str):
        role = _ROLES.get(stated.lower(), USER)
    body = _first(item, *_BODY_KEYS)
    if isinstance(body, dict) and "0" in body:
        body = _numbered(body)
    elif isinstance(body, dict) and body is item.get("text") and ("input" in item or "output" in item):
        body = None  # In the Responses API, that holds settings.
    call_id, tool = _name(item, "tool_call_id"), _name(item, "name", "tool_name")
    if call_id or (role == TOOL_ROLE and tool and isinstance(body, str)):
        parts.append(Part(TOOL_ROLE, RESULT, body, call_id, tool))
        return
    if body is None and stated is None and (listed := _first(item, *_LIST_KEYS)) is not None:
        if role != ASSISTANT:  # A response repeats the instructions of its request.
            _collect(_first(item, "system", "instructions"), SYSTEM, depth + 1, parts)
        body = listed
    start = len(parts)
    _collect(body, role, depth + 1, parts)
    if calls := item.get("tool_calls") or mapping(item.get("additional_kwargs")).get("tool_calls"):
        # LangChain lists the calls again that a provider has put among the content.
        listed = [_call(call) for call in _numbered(decoded(calls)) if isinstance(call, dict)]
        ids = {call.call_id for call in listed}
        parts[start:] = [*(part for part in parts[start:] if part.type != CALL or part.call_id not in ids), *listed]
    elif body is None or "function_call" in item:
        for wrappers, read in ((_CALL_WRAPPERS, _call), (_RESULT_WRAPPERS, _result)):
            if isinstance(inner := _first(item, *wrappers), dict):
                parts.append(read(inner))
