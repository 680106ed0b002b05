"""Reads a span as a step."""

from urllib.parse import urlsplit

from whyspan.dialects import convention, genai
from whyspan.dialects.step import FAILED, Step, text
from whyspan.otlp.span import STATUS_ERROR, Span


def read_step(span: Span) -> Step:
    step = Step(span, host=_host(span))
    if span.status == STATUS_ERROR:
        step.outcome, step.error = FAILED, span.status_message or _exception(span)
    genai.read(step)
    convention.read(step)
    return step


def _exception(span: Span) -> str | None:
    for event in reversed(span.events):
        if event.name == "exception":
            return ": ".join(
                filter(None, (text(event.attributes.get(f"exception.{part}")) for part in ("type", "message")))
            )
    return text(span.attributes.get("error.type"))


def _host(span: Span) -> str | None:
    get = span.attributes.get
    address = text(get("server.address") or get("url.full") or get("http.url"))
    if not address:
        return None
    try:
        parts = urlsplit(address if "//" in address else f"//{address}")
        port = parts.port or get("server.port")
    except ValueError:
        return address.lower()
    return f"{parts.hostname}:{port}" if port else parts.hostname
