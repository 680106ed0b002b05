"""A store is indexed again only when INDEX_FORMAT changes, so it must change whenever the rows do."""

import hashlib
import shutil
from importlib.metadata import EntryPoint
from pathlib import Path
from unittest import mock

import pyarrow.parquet as pq
import pytest

from tests.dialects.test_dialects import CHAT, PROMPTS, STEPS, USAGE
from tests.index.test_lookup import tangle
from tests.index.test_slices import random_graph
from tests.support import scenes
from tests.support.agents import Agent, Clock, content
from tests.support.spans import Spans
from whyspan.contract import names
from whyspan.dialects import prices
from whyspan.graph.tables import TABLES
from whyspan.index import manifest
from whyspan.index.finder import FINDER
from whyspan.index.indexer import refresh_index
from whyspan.index.parts import LOOKUPS, empty_table
from whyspan.store.segments import Store

# Add a line for each new format. Rewrite the last only if nothing but the samples below has changed.
DIGESTS = {
    1: "a29f9a5299a9b4cc",
    2: "f26feb487419eaac",
    3: "676eeb37fa89380b",
    4: "ac86a8449f4001d8",
    5: "218e4a04a9facf13",
    6: "6f7ad15bd1e99064",
}


def in_every_dialect(spans):
    root = spans.add("root", None, {"session.id": "s"})
    for place, (attributes, fields, _) in enumerate(STEPS.values()):
        spans.add(
            **{"name": "step", "parent": root, "start": place, "end": place + 0.5} | fields, attributes=attributes
        )
    for attributes, events in PROMPTS.values():
        chat = spans.add("conversation")
        spans.add("add", chat, scenes.tool("add", {}, 3) | {"gen_ai.tool.call.id": "c1"}, start=1, end=2)
        spans.add("chat", chat, CHAT | USAGE | attributes, start=3, end=4, events=events)


def agents_at_work(spans):
    clock = Clock()
    lead = Agent(spans, clock, "Refund the order of ada@example.org, and tell her when it is done.", session="s-1")

    def delegate(tool):
        helper = Agent(spans, clock, "Find the order of ada@example.org", name="helper", under=tool)
        helper.call("search", {"email": "ada@example.org"}, {"order": "ORD-88213"})
        helper.say("Her order is ORD-88213.")

    lead.call("research", {"task": "Find the order of ada@example.org"}, "Her order is ORD-88213.", within=delegate)
    lead.call("refund", {"order": "ORD-88213"}, error="timeout")
    lead.call("refund", {"order": "ORD-88213"}, {"receipt": "R-4410"})
    for _ in range(8):
        lead.call("status", {"receipt": "R-4410"}, "unknown")
    lead.ask("mail", {"to": "ada@example.org"})
    lead.say("The refund has receipt R-4410.", attributes={"gen_ai.response.finish_reasons": ["length"]})
    lead.step("format", content("The refund has receipt R-4410.", "Receipt: R-4410"), dropped_links=2)
    lead.step("send", content("Receipt: R-4410"), error="refused")
    lead.fail("could not send")


def marked_and_undone(spans):
    function = {names.FUNCTION_NAME: "app:pay", names.DECISION_PURE: True, names.EFFECT_COMPENSATION: "app:refund"}
    paid = spans.add("pay", None, function | {names.OUTCOME_WRONG: "too much"})
    spans.add("mark", paid, {names.MARK_VERDICT: names.MARK_VERDICT_WRONG, names.MARK_REASON: "twice"})
    spans.add("undo", paid, {names.COMPENSATION_STATE: names.COMPENSATION_STATE_DONE})


@pytest.fixture
def samples(monkeypatch):
    # The real price list has a version of its own.
    monkeypatch.setattr(prices, "_tariff", lambda *_: mock.Mock(cost=lambda tokens: sum(tokens) / 1024))
    shutil.copytree(Path(__file__).parents[1] / "promises" / "store-format-1", "samples")
    scenes.build("samples", long_spans=10)
    spans = Spans(seed=2)
    in_every_dialect(spans)
    agents_at_work(spans)
    marked_and_undone(spans)
    random_graph(spans, 40)
    store = Store("samples")
    store.append([*spans, *tangle(1), spans[0]])
    return store


def digest_of(index):
    digest = hashlib.sha256()
    for table in sorted(TABLES | LOOKUPS):
        rows = [row for path in index.paths(table) for row in pq.read_table(path).to_pylist()]
        assert rows, f"no sample has a row in {table}"
        # A segment's name holds the time at which it was written.
        lines = sorted(ascii(row | {"segment": None} if table == "resent" else row) for row in rows)
        digest.update(f"{table} {[(each.name, str(each.type)) for each in empty_table(table).schema]} {lines}".encode())
    for path in index.paths(FINDER):
        digest.update(Path(path).read_bytes())
    return digest.hexdigest()[:16]


def test_the_format_changes_whenever_the_rows_do(samples):
    assert max(DIGESTS) == manifest.INDEX_FORMAT
    assert (digest := digest_of(refresh_index(samples)[1])) == DIGESTS[manifest.INDEX_FORMAT], (
        f"The index's rows have changed. Raise INDEX_FORMAT in index/manifest.py, and add {digest!r} to DIGESTS."
    )


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("INDEX_FORMAT", manifest.INDEX_FORMAT + 1),
        ("version", lambda distribution: "999"),
        ("entry_points", lambda group: [EntryPoint("acme", "acme.dialect", group)]),
    ],
)
def test_the_version_follows_the_format_the_prices_and_added_dialects(name, changed, monkeypatch):
    before = manifest.index_version()
    monkeypatch.setattr(manifest, name, changed)
    assert manifest.index_version.__wrapped__() != before
