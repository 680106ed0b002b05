"""Builds spans directly, for tests that need exact ids, times or faults."""

import random

from whyspan.otlp.span import FLAG_KNOWS_REMOTE, INTERNAL, Link, Resource, Scope, Span
from whyspan.store.segments import Store

EPOCH_NS = 1_750_000_000 * 10**9


def link(cause, type=None, **attributes):
    attributes = {
        f"whyspan.link.{key}": value for key, value in {"type": type, **attributes}.items() if value is not None
    }
    return Link(cause.trace_id, cause.span_id, attributes, FLAG_KNOWS_REMOTE)


class Spans(list):
    """Times are seconds after EPOCH_NS. By default a child lies within its parent."""

    def __init__(self, seed=0):
        self.random = random.Random(seed)
        self.resources = {}
        self.scope = Scope("test")

    def new_id(self, digits):
        return f"{self.random.getrandbits(4 * digits) | 1:0{digits}x}"

    def add(self, name, parent=None, attributes=None, *, start=None, end=None, service="app", error=None, **fields):
        start_ns = EPOCH_NS + round(start * 1e9) if start is not None else parent.start_ns if parent else EPOCH_NS
        end_ns = (
            EPOCH_NS + round(end * 1e9)
            if end is not None
            else max(start_ns, parent.end_ns if parent else start_ns + 10**11)
        )
        defaults = {
            "trace_id": parent.trace_id if parent else self.new_id(32),
            "span_id": self.new_id(16),
            "parent_span_id": parent.span_id if parent else None,
            "kind": INTERNAL,
            "flags": FLAG_KNOWS_REMOTE,
            "status": 2 if error else 0,
            "status_message": error or "",
            "resource": self.resources.setdefault(service, Resource({"service.name": service})),
            "scope": self.scope,
        }
        self.append(Span(name=name, start_ns=start_ns, end_ns=end_ns, attributes=attributes or {}, **defaults | fields))
        return self[-1]

    def stored(self, location=".whyspan"):
        Store(location).create().append(self)
        return location
