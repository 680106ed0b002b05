"""What a release stored opens, whole, in every later one.

store-format-1 holds the demo, a trace of awkward values, a merged and a plain segment, a re-sent span and a tombstone.
"""

import shutil
from pathlib import Path

import whyspan
from tests.support.commands import cli

STORE = Path(__file__).with_name("store-format-1")


def test_a_store_of_format_1_opens_whole():
    shutil.copytree(STORE, ".whyspan")
    assert cli("sql", "SELECT count(*) AS spans FROM spans", "--json").json == [{"spans": 27}]
    assert [finding.code for finding in whyspan.check(final=True).errors] == ["never_finished", "unattributed_work"]
    assert whyspan.why().root_causes[0].name == "look_up_price"
    assert "was pruned" in whyspan.why("a" * 16).gaps[0].message
    [row] = cli(
        "sql", "SELECT attributes, events, dropped_events, end_ns FROM spans WHERE name = 'awkward'", "--json"
    ).json
    assert row == {
        "attributes": {
            "bytes": {"$bytes": "AP8="},
            "nan": {"$double": "NaN"},
            "big": 2**63 - 1,
            "mixed": [1.0, None, "\0"],
        },
        "events": [{"name": "note", "time_ns": 7, "attributes": {"on": True}, "dropped_attributes": 0}],
        "dropped_events": 3,
        "end_ns": 1_750_005_001 * 10**9,
    }
