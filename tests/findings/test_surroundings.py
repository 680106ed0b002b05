"""What is worked out from a few traces must equal what the whole store gives."""

import os
from datetime import UTC, datetime
from pathlib import Path
from random import Random

import pytest

import whyspan
from tests.support.scenes import add_run
from tests.support.spans import EPOCH_NS, Spans
from tests.support.weeks import SECONDS, Week
from whyspan.checking.report import check_since, run_check
from whyspan.explorer import listings
from whyspan.explorer.parameters import Parameters
from whyspan.explorer.snapshots import CachedSnapshot, SnapshotCache
from whyspan.findings.surroundings import finding_tables
from whyspan.index import indexer, stretches
from whyspan.index.indexer import refresh_index
from whyspan.index.lookup import narrowed
from whyspan.query import targets
from whyspan.store.segments import Store

SEEDS = range(int(os.environ.get("WHYSPAN_TEST_SEEDS", "1")))
live = pytest.mark.live("some seconds")


def moment(seconds):
    return datetime.fromtimestamp(EPOCH_NS / 1e9 + seconds, UTC)


@pytest.fixture(autouse=True)
def short_stretches(monkeypatch):
    monkeypatch.setattr(stretches, "FIRST_NODES", 3)
    monkeypatch.setattr(stretches, "MAX_SHARE", 1)


@pytest.fixture(scope="module", params=SEEDS)
def week(request, tmp_path_factory):
    """A store of several parts, its options and a connection. Some deadlines have passed, and some have not."""
    store = Store(tmp_path_factory.mktemp("week"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(indexer, "ONE_PASS_BYTES", 0)  # So that the first question finds the content unread.
        for batch in Week(request.param).batches(4):
            store.append(batch)
            manifest = refresh_index(store)[1]
    assert len(manifest.parts) > 3
    options = {"as_of": moment(SECONDS), "timeout": 1000, "expect_sessions": ["first", "absent"]}
    return store.location, options, whyspan.connect(store.location, **options), Random(request.param)


@live
def test_a_check_since_a_time_is_that_of_the_whole_store(week):
    *_, connection, chance = week
    for since in (moment(SECONDS * chance.uniform(share, share + 0.1)) for share in (0.9, 0.6, 1.1)):
        with connection.cursor() as cursor:
            assert check_since(connection, since) == run_check(cursor, since)


@live
def test_findings_and_states_of_any_traces_are_those_of_the_whole_store(week):
    *_, connection, chance = week
    everything = [trace_id for (trace_id,) in connection.sql("SELECT trace_id FROM _traces ORDER BY ALL").fetchall()]
    chance.shuffle(everything)
    views = ("findings", "marks", "(SELECT trace_id, state, findings FROM traces)")
    whole = [connection.sql(f"SELECT trace_id, * FROM {view} ORDER BY ALL").fetchall() for view in views]
    for chosen in (set(everything[first::5]) for first in range(5)):
        tables = finding_tables(connection, chosen)
        assert len(tables["nodes"]["trace_id"].unique()) < len(everything) / 2
        with narrowed(connection, tables) as cursor:
            for view, rows in zip(views, whole, strict=True):
                found = cursor.sql(f"SELECT trace_id, * FROM {view} ORDER BY ALL").fetchall()
                assert [row for row in found if row[0] in chosen] == [row for row in rows if row[0] in chosen]
    assert len({row[1] for row in whole[0]}) > 15


@live
def test_the_latest_failure_is_that_of_the_whole_store(week):
    *_, connection, _ = week
    with connection.cursor() as cursor:
        assert targets.find_target(connection) == targets._key_of(targets._best(cursor))


@live
@pytest.mark.parametrize(
    ("listing", "given"),
    [
        (listings.runs, {"limit": "4", "quick": "1"}),
        (listings.runs, {"limit": "12", "offset": "3", "findings": "1"}),
        (listings.sessions, {"limit": "6", "offset": "1"}),
    ],
)
def test_an_early_page_has_the_rows_of_the_whole_store(week, listing, given):
    snapshot = CachedSnapshot(SnapshotCache(*week[:2], ()), "version")
    early, whole = (listing(snapshot, Parameters(given | {"early": flag})) for flag in "10")
    assert early.keys() == whole.keys()
    assert early["total"] is None
    assert int(given["limit"]) + int(given.get("offset", 0)) < early["matches"] <= whole["matches"]
    for rows in {"runs", "agents", "sessions"} & whole.keys():
        assert early[rows] == whole[rows] != []


def test_questions_about_the_present_open_no_older_part():
    store = Store(".whyspan")
    for day in range(4):
        spans = Spans(day)
        runs = [
            add_run(spans, f"{day}-{hour}", f"s{start}", start=start, end=start + 1, error=hour == 2 and "no")
            for hour, start in enumerate(range(100 * day, 100 * day + 50, 10))
        ]
        add_run(spans, f"dead-{day}", f"d{day}", start=100 * day + 1, end=None)
        store.append(spans)
        manifest = refresh_index(store)[1]
    snapshot = CachedSnapshot(SnapshotCache(store.location, {}, ()), "version")
    connection = whyspan.connect()
    for name in manifest.parts[0].files.values():
        if name.endswith(".parquet"):
            (manifest.directory / name).unlink()

    assert targets.find_target(connection) == runs[2].key
    assert [finding.run_id for finding in check_since(connection, moment(300)).findings] == ["run-dead-3"]
    page = listings.runs(snapshot, Parameters({"early": "1", "limit": "3"}))
    assert [(row["label"], row["state"]) for row in page["runs"]] == [
        ("3-4", "completed"),
        ("3-3", "completed"),
        ("3-2", "failed"),
    ]


def test_a_rule_of_ones_own_sees_the_whole_store():
    spans = Spans()
    for start in range(8):
        spans.add("step", start=start, end=start + 0.5)
    Path("counted.sql").write_text("SELECT trace_id, span_id, (SELECT count(*) FROM steps) AS message FROM steps")
    [finding] = whyspan.check(spans.stored(), since=moment(7), rules=["counted.sql"]).findings
    assert finding.message == "8"
