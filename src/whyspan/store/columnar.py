"""OTLP protobuf to a segment's rows a column at a time, by ptars and Arrow's kernels.

The rows are those that `decode_protobuf`, `redact_spans` and `to_table` give. A request that is in any way invalid is
left to them, since they know what to reject and why. So is one with a secret in a field that rarely holds one.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from whyspan.otlp import values
from whyspan.otlp.span import Event, Link, Resource, Scope
from whyspan.redaction.secrets import redact_text
from whyspan.redaction.sifting import redact_encoded
from whyspan.store.pairs import Pairs
from whyspan.store.schema import SCHEMA, json_pieces

# Typed, because Arrow searches for optional packages each time that it has to guess a type.
_NO_PARENT = pa.array(["", "0" * 16], pa.string())
_NULL = pa.scalar(None, pa.string())


class Rows(NamedTuple):
    table: pa.Table
    counts: list[int]
    """Of each request's spans."""


class _Handlers(NamedTuple):
    request: Any
    """It leaves each attribute as bytes, so that one which recurs is decoded once."""
    pair: Any


def protobuf_rows(bodies: Sequence[bytes], *, redact: bool) -> Rows | None:
    """None if the requests must be decoded span by span."""
    if (handlers := _handlers()) is None:
        return None
    try:
        for body in bodies:
            TracesData.FromString(body)  # ptars panics at some lengths that protobuf refuses.
        return _rows(handlers.request.list_to_record_batch(bodies).column("resource_spans"), handlers.pair, redact)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # A panic is no Exception. The other way names the cause, and keeps what can be kept.
        return None


@cache
def _handlers() -> _Handlers | None:
    try:
        from ptars import HandlerPool
    except ImportError:  # It has no build for this platform.
        return None
    pool = DescriptorPool()
    for message in (KeyValue, resource_pb2.Resource, TracesData):
        file = FileDescriptorProto.FromString(message.DESCRIPTOR.file.serialized_pb)
        for field in (field for top in file.message_type for each in (top, *top.nested_type) for field in each.field):
            if field.name == "attributes":
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
        pool.Add(file)
    request, pair = (pool.FindMessageTypeByName(each.DESCRIPTOR.full_name) for each in (TracesData, KeyValue))
    return _Handlers(*map(HandlerPool([request.file]).get_for_message, (request, pair)))


def _rows(requests: pa.ListArray, pair_handler: Any, redact: bool) -> Rows:
    groups = requests.values
    scoped = groups.field("scope_spans").values
    spans = scoped.field("spans").values
    events, links = spans.field("events").values, spans.field("links").values
    resources, scopes, status = groups.field("resource"), scoped.field("scope"), spans.field("status")

    holders = [spans, events, links, resources, scopes]
    decoded, lists = _distinct_pairs([holder.field("attributes") for holder in holders], pair_handler)
    labels = [each.dictionary_encode() for each in (spans.field("name"), status.field("message"), events.field("name"))]
    others = [spans.field("trace_state"), links.field("trace_state"), scopes.field("name"), scopes.field("version")]
    others += [groups.field("schema_url"), scoped.field("schema_url")]
    if redact and any(
        redact_text(text) != text for column in others for text in column.unique().drop_null().to_pylist()
    ):
        raise ValueError("a secret is where one rarely is")
    strings, *texts = _texts([decoded["value"].field("string_value"), *(each.dictionary for each in labels)], redact)
    span_names, messages, event_names = (
        pa.array(words, pa.string()).take(each.indices) for words, each in zip(texts, labels, strict=True)
    )
    pairs = Pairs(decoded, strings, redact)
    del decoded  # One copy of the text less.
    of_events, of_links, of_resources, of_scopes = map(pairs.mappings, lists[1:])

    [times, dropped] = _listed(events, "time_unix_nano", "dropped_attributes_count")
    all_events = map(Event, event_names.to_pylist(), times, of_events, dropped)
    link_ids = (_hex(links.field(name)).to_pylist() for name in ("trace_id", "span_id"))
    all_links = map(Link, *link_ids, of_links, *_listed(links, "flags", "trace_state", "dropped_attributes_count"))
    all_resources = map(
        Resource, of_resources, *_listed(resources, "dropped_attributes_count"), *_listed(groups, "schema_url")
    )
    [names, versions, dropped] = _listed(scopes, "name", "version", "dropped_attributes_count")
    all_scopes = map(Scope, names, versions, of_scopes, dropped, *_listed(scoped, "schema_url"))

    scope_of = pc.list_parent_indices(scoped.field("spans"))
    group_of = pc.list_parent_indices(groups.field("scope_spans")).take(scope_of)
    request_of = pc.list_parent_indices(requests).take(group_of)
    parents = _hex(spans.field("parent_span_id"))
    columns = {
        "trace_id": _valid_ids(_hex(spans.field("trace_id")), 32),
        "span_id": _valid_ids(_hex(spans.field("span_id")), 16),
        "parent_span_id": _valid_ids(pc.if_else(pc.is_in(parents, _NO_PARENT), _NULL, parents), 16),
        "name": span_names,
        "kind": spans.field("kind"),
        "start_ns": spans.field("start_time_unix_nano"),
        "end_ns": spans.field("end_time_unix_nano"),
        "status": status.field("code"),
        "status_message": messages,
        "attributes": pairs.json(lists[0]),
        "events": _json_lists(all_events, spans.field("events")),
        "links": _json_lists(all_links, spans.field("links")),
        "flags": spans.field("flags"),
        "trace_state": spans.field("trace_state"),
        "dropped_attributes": spans.field("dropped_attributes_count"),
        "dropped_events": spans.field("dropped_events_count"),
        "dropped_links": spans.field("dropped_links_count"),
        "resource": json_pieces(list(all_resources), group_of.to_numpy()),
        "scope": json_pieces(list(all_scopes), scope_of.to_numpy()),
    }
    return Rows(pa.table(columns, SCHEMA), np.bincount(request_of, minlength=len(requests)).tolist())


def _distinct_pairs(columns: list[pa.ListArray], handler: Any) -> tuple[pa.RecordBatch, list[pa.ListArray]]:
    """The distinct pairs in the order of their first use, and the columns with each pair's place among those."""
    encoded = pa.chunked_array([column.values for column in columns]).dictionary_encode()
    distinct = encoded.chunks[-1].dictionary if encoded.chunks else columns[0].values
    places = np.concatenate([np.empty(0, np.int32), *(chunk.indices for chunk in encoded.chunks)])
    shares = np.split(places, np.cumsum([len(column.values) for column in columns[:-1]]))
    return handler.array_to_record_batch(distinct), [
        pa.ListArray.from_arrays(each.offsets, share) for each, share in zip(columns, shares, strict=True)
    ]


def _texts(columns: list[pa.Array], redact: bool) -> list[list[str]]:
    """Without the nulls. All are redacted at once, because a sifting may have to compile its pattern."""
    raw = [text for column in columns for text in column.view(pa.binary()).to_pylist() if text is not None]
    changes = redact_encoded(raw) if redact else {}
    texts = map(changes.get, range(len(raw)), map(bytes.decode, raw))
    return [list(islice(texts, len(column) - column.null_count)) for column in columns]


def _json_lists(items: Iterable[Any], lists: pa.ListArray) -> pa.Array:
    """The items in lists as long as those. Most are empty, and share one text."""
    sizes, rest = np.diff(lists.offsets), iter(items)
    filled = [list(islice(rest, size)) for size in sizes[sizes > 0].tolist()]
    return json_pieces([[], *filled], np.cumsum(sizes > 0) * (sizes > 0))


def _listed(structs: pa.StructArray, *fields: str) -> list[list[Any]]:
    return [structs.field(field).to_pylist() for field in fields]


def _hex(raw: pa.Array) -> pa.Array:
    _, offsets, data = raw.buffers()
    doubled = 2 * np.frombuffer(offsets, np.int32, len(raw) + 1)
    digits = memoryview(data).hex().encode()
    return pa.Array.from_buffers(pa.string(), len(raw), [None, pa.py_buffer(doubled), pa.py_buffer(digits)])


def _valid_ids(ids: pa.Array, digits: int) -> pa.Array:
    misfits = pc.not_equal(pc.binary_length(ids), pa.scalar(digits, pa.int32()))
    if misfits.true_count or pc.equal(ids, pa.scalar("0" * digits, pa.string())).true_count:
        raise values.InvalidSpanError("an id has another length, or is all zero")
    return ids
