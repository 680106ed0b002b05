"""Reads and writes of shared state as index rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from whyspan.contract import names
from whyspan.contract.lifecycle import identifier

if TYPE_CHECKING:
    from whyspan.graph.trace import Trace


class AccessRow(NamedTuple):
    trace_id: str
    span_id: str
    operation: str
    uri: str
    version: str | None


def access_rows(trace: "Trace") -> Iterator[AccessRow]:
    for node in trace.order:
        get = node.span.attributes.get
        if (operation := get(names.RESOURCE_OPERATION)) in names.RESOURCE_OPERATION_VALUES and (
            uri := identifier(get(names.RESOURCE_URI))
        ):
            yield AccessRow(*node.span.key, str(operation), uri, identifier(get(names.RESOURCE_VERSION)))
