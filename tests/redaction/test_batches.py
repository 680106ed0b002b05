import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.spans import Spans, link
from whyspan.otlp.encoding import encode_protobuf
from whyspan.otlp.span import Event
from whyspan.otlp.values import tag_bytes
from whyspan.redaction.batches import redact_spans
from whyspan.redaction.placeholders import placeholder
from whyspan.redaction.secrets import RULES, redact_text
from whyspan.redaction.sieves import possible_rules
from whyspan.redaction.sifting import redact_texts
from whyspan.redaction.vocabulary import FOREIGN_WORDS, STEMS
from whyspan.store.columnar import protobuf_rows

TAIL = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
WORDS = {*(hint for rule in RULES for hint in rule.hints), *STEMS, "sk-", "ghp_", "akia", "://", "--token"} - {""}
HINTS = sorted({form for word in WORDS for form in (word, word.upper(), word.title())})
BEFORE = ["", " ", "x", "é", "\\n", "\n", "db_", "api", "https", '"', "İ", "?", "-----BEGIN "]
AFTER = ["", "s", "word", "phrase", "WORD", "-----", "é", " "]
JOINS = ["", "=", ": ", '": "', '\\":\\"', "' = '", "\t:", " ", "user:", "_"]
VALUES = [TAIL, f"{TAIL}@host", "ABCD2345" * 2, f"{TAIL}.{TAIL}.{TAIL}", "hunter2"]


@pytest.mark.parametrize(
    "by_arrow", [False, pytest.param(True, marks=pytest.mark.live("more time than `make test` has"))]
)
def test_the_sieve_hides_nothing_from_the_rules(monkeypatch, by_arrow):
    monkeypatch.setattr("whyspan.redaction.sieves._FEW_BYTES", 0)
    if by_arrow:
        monkeypatch.setattr("whyspan.redaction.sieves._compiled", lambda _: None)
    texts = [
        f"{before}{hint}{after}{join}{value}"
        for hint in HINTS
        for before, after in [*((before, "") for before in BEFORE), *(("", after) for after in AFTER)]
        for join, value in [*((join, VALUES[1]) for join in JOINS[::3]), *(("", value) for value in VALUES[2:4])]
    ]
    words = [word for word in FOREIGN_WORDS if "\\" not in word]
    texts += [f"{word}: {TAIL}" for word in (*FOREIGN_WORDS, *map(str.upper, words), *map(str.capitalize, words))]
    expected = {text: redacted for text in texts if (redacted := redact_text(text)) != text}
    assert len(expected) > 1000
    assert redact_texts(texts) == expected


@pytest.mark.analyzer
@given(st.lists(st.tuples(*(st.sampled_from(["", *parts]) for parts in (BEFORE, HINTS, AFTER, JOINS))).map("".join)))
def test_a_text_is_sifted_the_same_beside_any_other(pieces):
    re2 = pytest.importorskip("re2", reason="google-re2 has no build for this platform")
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    sieves = [re2.compile(f"(?i:{rule.sieve})".encode(), options) for rule in RULES]
    texts = list(map(str.encode, pieces))
    alone = [{number for number, sieve in enumerate(sieves) if sieve.search(text)} for text in texts]
    assert possible_rules(texts) == {place: numbers for place, numbers in enumerate(alone) if numbers}


@given(st.lists(st.tuples(*map(st.sampled_from, (BEFORE, HINTS, AFTER, JOINS, VALUES))).map("".join), max_size=6))
def test_a_batch_is_redacted_as_each_text_would_be(pieces):
    texts = [*pieces, " ".join(pieces)]
    changed = redact_texts(texts)
    assert [changed.get(text, text) for text in texts] == list(map(redact_text, texts))


@given(
    st.lists(st.tuples(*map(st.sampled_from, (BEFORE, HINTS, AFTER, JOINS, VALUES))).map("".join), max_size=5),
    st.randoms(),
)
def test_a_growing_history_is_redacted_as_each_prompt_would_be(pieces, chance):
    messages = [{"role": "system", "content": "be kind " * 300}, *({"role": "user", "content": p} for p in pieces)]
    texts = [json.dumps(messages[:length]) for length in range(1, len(messages) + 1)]
    # The seam between messages may also stand in the middle of a secret.
    for piece in pieces:
        cut = chance.randrange(len(piece))
        texts += [f'{texts[0]}{piece[:cut]}"role{end}' for end in ("", piece[cut:], f'"role{piece}')]
    chance.shuffle(texts)
    assert redact_texts(texts) == {text: new for text in texts if (new := redact_text(text)) != text}


def test_every_part_of_a_span_is_redacted():
    secret, spans = f"sk-{TAIL}", Spans()
    plain = spans.add("plain", attributes={"text": "nothing to hide", "count": 3, "list": ["a"]})
    attributes = {"text": secret, "nested": [{"deep": secret, "password": 7}], "argv": ["--password", "hunter2"]}
    span = spans.add(secret, None, attributes, error=secret, service=secret, links=[link(plain, port=secret)])
    span.events.append(Event(secret, 0, {"api_key": "hunter2"}))
    span.scope.attributes["note"] = span.attributes[secret] = span.scope.version = span.resource.schema_url = secret
    span.trace_state = span.links[0].trace_state = f"vendor={secret}"
    span.attributes["body"] = tag_bytes(secret.encode())

    redact_spans(spans)
    assert TAIL not in repr(spans)
    assert "hunter2" not in repr(spans)
    assert span.attributes["body"] == tag_bytes(placeholder(secret).encode())
    assert span.attributes["nested"] == [{"deep": placeholder(secret), "password": placeholder("7")}]
    assert plain.attributes == {"text": "nothing to hide", "count": 3, "list": ["a"]}


@pytest.mark.parametrize("fields", [{"trace_state": f"a=sk-{TAIL}"}, {"attributes": {f"sk-{TAIL}": 1}}])
def test_the_columnar_path_leaves_a_secret_in_a_rare_place_to_the_other(fields):
    assert protobuf_rows([encode_protobuf([Spans().add("span", **fields)])], redact=True) is None
