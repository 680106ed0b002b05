"""The quick way from protobuf to rows gives what the careful way gives, or nothing."""

import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.formats import any_span
from tests.support.spans import Spans, link
from whyspan.otlp.encoding import encode_protobuf
from whyspan.otlp.protobuf import decode_protobuf
from whyspan.otlp.span import Event
from whyspan.redaction.batches import redact_spans
from whyspan.store.columnar import protobuf_rows
from whyspan.store.schema import to_table

pytest.importorskip("ptars", reason="ptars has no build for this platform")

SECRET = "sk-aB3dE6gH9jK2mN5pQ8sT1vW4yZ7"


def careful_rows(bodies, redact):
    batches = list(map(decode_protobuf, bodies))
    assert not any(batch.rejected for batch in batches)
    spans = [span for batch in batches for span in batch.spans]
    if redact:
        redact_spans(spans)
    return to_table(spans).to_pylist(), [len(batch.spans) for batch in batches]


def quick_rows(bodies, redact):
    rows = protobuf_rows(bodies, redact=redact)
    return rows and (rows.table.to_pylist(), rows.counts)


def with_secrets():
    spans = Spans()
    plain = spans.add("plain", attributes={"text": "", "count": 0, "flag": False, "list": [], "ratio": 0.0})
    attributes = {"text": SECRET, "nested": [{"deep": SECRET, "password": 7}], "argv": ["--password", "hunter2"]}
    attributes |= {"db.password": "hunter2", "api_key": 12345, "has_secret": True, "blob": {"$bytes": "AAE="}}
    span = spans.add(SECRET, plain, attributes, error=SECRET, service=SECRET, links=[link(plain, port=SECRET)])
    span.events.append(Event(SECRET, 0, {"api_key": "hunter2"}))
    span.scope.attributes["note"] = SECRET
    return spans


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def request_of(span_fields):
    return field(1, field(2, field(2, field(1, b"t" * 16) + field(2, b"s" * 8) + span_fields)))


@settings(max_examples=60)
@given(st.lists(st.lists(any_span, max_size=2), min_size=1, max_size=3), st.booleans())
def test_every_field_is_kept(requests, redact):
    bodies = list(map(encode_protobuf, requests))
    assert quick_rows(bodies, redact) == careful_rows(bodies, redact)


@pytest.mark.parametrize("redact", [True, False])
def test_every_part_of_a_span_is_redacted(redact):
    bodies = [encode_protobuf(with_secrets())]
    rows = quick_rows(bodies, redact)
    assert rows == careful_rows(bodies, redact)
    assert [secret in str(rows) for secret in (SECRET, "hunter2", "12345")] == [not redact] * 3


@pytest.mark.parametrize(
    "span_fields",
    [
        field(4, bytes(8)),
        field(15, field(2, b"message")) + field(15, b"\x18\x02"),
        field(9, field(1, b"key") + field(2, b"\x18\x01")) + field(9, field(1, b"key") + field(2, b"\x18\x02")),
        field(9, field(1, b"no value")),
        field(9, field(1, b'"\n') + field(2, field(1, b'\n,"\x00'))),
        field(9, field(1, b"a.name") + field(2, field(1, b"token")))
        + field(9, field(1, b"a.value") + field(2, b"\x18\x07")),
        field(9, field(1, b"key") + field(2, field(1, b"text")) + field(2, b"")),
        field(9, field(1, b"key") + field(2, field(5, field(1, b"\x18\x01")) * 2)),
    ],
    ids=[
        "a parent of zeros",
        "a status in two pieces",
        "a key twice",
        "no value",
        "escapes",
        "a name and its value",
        "a value in two pieces",
        "a list in two pieces",
    ],
)
def test_unusual_spellings(span_fields):
    assert quick_rows([request_of(span_fields)], True) == careful_rows([request_of(span_fields)], True)


@pytest.mark.parametrize("change", [{"trace_id": "0" * 32}, {"span_id": "ab"}, {"parent_span_id": "ab"}])
def test_an_invalid_span_is_left_to_the_careful_way(change):
    good, other = with_secrets()
    assert quick_rows([encode_protobuf([good, replace(other, **change)])], True) is None


@pytest.mark.parametrize(
    "body",
    [
        b"\x0a" + b"\xff" * 9 + b"\x01",
        request_of(field(5, b"\xff")),
        request_of(field(9, field(1, b"key") + field(2, b"\x18\x01" + field(1, b"text")))),
    ],
    ids=["a length that overflows", "invalid UTF-8", "a value of two types"],
)
def test_irregular_bytes_are_left_to_the_careful_way_in_silence(body, capfd):
    assert quick_rows([body], True) is None
    assert capfd.readouterr().err == ""


def test_changed_bytes_never_give_other_rows():
    chance, whole, taken = random.Random(0), encode_protobuf(with_secrets()), 0
    for _ in range(300):
        body = bytearray(whole)
        body[chance.randrange(len(body))] = chance.randrange(128)
        if rows := quick_rows([bytes(body)], True):
            assert rows == careful_rows([bytes(body)], True)
            taken += 1
    assert taken > 100
