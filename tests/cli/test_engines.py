import sys

import pytest

from tests.support.commands import cli


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("check", "--spark-master", "local"), "needs --engine spark"),
        (("check", "--engine", "spark", "--clickhouse", "chdb://memory"), "cannot be used with --clickhouse"),
        (("why", "--clickhouse", "chdb://memory", "--from", "t.json"), "cannot be used with --store or --from"),
        (("check", "--engine", "spark"), 'pip install ".[spark]"'),
        (("why", "--clickhouse", "chdb://memory"), 'pip install ".[clickhouse]"'),
    ],
)
def test_a_wrong_call_or_an_absent_extra_is_one_line(arguments, cause, monkeypatch):
    for name in list(sys.modules):
        if name.startswith(("whyspan.integrations.spark", "whyspan.integrations.clickhouse")):
            monkeypatch.delitem(sys.modules, name)
    for name in ("pyspark", "clickhouse_connect"):
        monkeypatch.setitem(sys.modules, name, None)
    result = cli(*arguments)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert cause in result.err
