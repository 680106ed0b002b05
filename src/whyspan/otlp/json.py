"""OTLP/JSON to spans. Protobuf's own JSON parser will not do: it misreads hex ids as base64."""

import base64
import re
from typing import Any

from whyspan.contract.errors import WhyspanError
from whyspan.otlp import values
from whyspan.otlp.span import Attributes, Batch, Event, Link, Resource, Scope, Span
from whyspan.otlp.values import InvalidSpanError, clean_text

_HEX = re.compile("[0-9a-f]*")
_MALFORMED = (ValueError, TypeError, AttributeError, KeyError, OverflowError)
Json = dict[str, Any]


def decode_request(request: Any) -> Batch:
    """Decode a parsed `ExportTraceServiceRequest`. Unknown fields are ignored."""
    batch = Batch()
    try:
        for group in request.get("resourceSpans") or ():
            resource = Resource(*_described(group.get("resource") or {}), _text(group, "schemaUrl"))
            for scoped in group.get("scopeSpans") or ():
                by = scoped.get("scope") or {}
                scope = Scope(_text(by, "name"), _text(by, "version"), *_described(by), _text(scoped, "schemaUrl"))
                for span in scoped.get("spans") or ():
                    try:
                        batch.spans.append(_span(span, resource, scope))
                    except _MALFORMED as error:
                        batch.rejected.append(f"span {str(span.get('name'))[:80]!r}: {error}")
    except _MALFORMED as error:
        raise WhyspanError(f"not OTLP/JSON: {error}") from error
    return batch


def _span(span: Json, resource: Resource, scope: Scope) -> Span:
    status = span.get("status") or {}
    parent = _text(span, "parentSpanId")
    attributes, dropped = _described(span)
    return Span(
        _id(_text(span, "traceId"), 32, "trace id"),
        _id(_text(span, "spanId"), 16, "span id"),
        _id(parent, 16, "parent id") if parent.strip("0") else None,
        _text(span, "name"),
        _number(span, "kind", 31),
        _number(span, "startTimeUnixNano", 64),
        _number(span, "endTimeUnixNano", 64),
        _number(status, "code", 31),
        _text(status, "message"),
        attributes,
        [Event(_text(e, "name"), _number(e, "timeUnixNano", 64), *_described(e)) for e in span.get("events") or ()],
        [_link(link) for link in span.get("links") or ()],
        _number(span, "flags"),
        _text(span, "traceState"),
        dropped,
        _number(span, "droppedEventsCount"),
        _number(span, "droppedLinksCount"),
        resource,
        scope,
    )


def _link(link: Json) -> Link:
    attributes, dropped = _described(link)
    trace_id, span_id = (bytes.fromhex(_text(link, key)).hex() for key in ("traceId", "spanId"))
    return Link(trace_id, span_id, attributes, _number(link, "flags"), _text(link, "traceState"), dropped)


def _id(text: str, digits: int, what: str) -> str:
    text = text.lower()
    if len(text) != digits or not _HEX.fullmatch(text) or not text.strip("0"):
        raise InvalidSpanError(f"its {what} must be {digits} hex digits and not all zero")
    return text


def _text(item: Json, key: str) -> str:
    return clean_text(item.get(key) or "")


def _number(item: Json, key: str, bits: int = 32) -> int:
    number = int(item.get(key) or 0)
    if not 0 <= number < 1 << bits:
        raise InvalidSpanError(f"its {key} is out of range")
    return number


def _described(item: Json) -> tuple[Attributes, int]:
    return _attributes(item.get("attributes"), 0), _number(item, "droppedAttributesCount")


def _attributes(pairs: list[Json] | None, depth: int) -> Attributes:
    return {_text(pair, "key"): _value(pair.get("value"), depth) for pair in pairs or ()}


def _value(value: Json | None, depth: int) -> Any:
    for kind, content in (value or {}).items():
        match kind if content is not None else None:
            case "stringValue":
                return clean_text(content)
            case "intValue":
                return values.from_python(int(content))
            case "boolValue":
                return bool(content)
            case "doubleValue":
                return values.tag_double(float(content))
            case "arrayValue":
                return [_value(item, values.deeper(depth)) for item in content.get("values") or ()]
            case "kvlistValue":
                return values.tag_map(_attributes(content.get("values"), values.deeper(depth)))
            case "bytesValue":
                return values.tag_bytes(base64.urlsafe_b64decode(content + "=="))
    return None
