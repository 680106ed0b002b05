import pytest

from tests.support.spans import Spans
from whyspan.contract.errors import WhyspanError
from whyspan.query.readonly import open_readonly, run_select
from whyspan.query.worked_queries import worked_queries


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readonly")
    (folder / "outside.csv").write_text("a\n1\n")
    return folder


@pytest.fixture(scope="module")
def connection(folder):
    spans = Spans()
    spans.add("child", spans.add("root", error="boom"), error="boom")
    return open_readonly(spans.stored(folder / "it's a [store]"), {}).connection


def test_reads_the_views_and_every_worked_query(connection):
    result = run_select(connection, "\ufeffSELECT name, 1 AS one FROM spans ORDER BY name; -- done")
    assert (result.columns, result.types) == (["name", "one"], ["VARCHAR", "INTEGER"])
    assert result.rows == [("child", 1), ("root", 1)]
    assert not result.truncated
    for worked in worked_queries().values():
        assert run_select(connection, worked.sql).columns
    assert run_select(connection, "DESCRIBE steps").rows


def test_stops_at_the_row_limit(connection):
    result = run_select(connection, "FROM range(1000000000000)", rows=3)
    assert (result.rows, result.truncated) == ([(0,), (1,), (2,)], True)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("-- nothing", "empty"),
        ("SELEC 1 1", "Parser Error"),
        ("SELECT nope FROM spans", "nope"),
        ("SELECT '\ud800'", "surrogate"),
        ("SELECT 1; SELECT 2", "single SELECT"),
        ("DROP VIEW spans", "single SELECT"),
        ("SET lock_configuration = false", "single SELECT"),
        ("COPY spans TO '{folder}/copy.csv'", "single SELECT"),
        ("WITH gone AS (DELETE FROM _catalogue RETURNING *) FROM gone", "single SELECT"),
        ("FROM '{folder}/outside.csv'", "outside the store"),
        ("FROM '{folder}/it''s a [[]store]/segments/../../outside.csv'", "outside the store"),
        ("SELECT (FROM read_text('{folder}/outside.csv') SELECT content)", r"read_text\(\)"),
        ("FROM enable_logging()", r"enable_logging\(\)"),
        ("FROM query('SELECT 1')", r"query\(\)"),
    ],
)
def test_refuses(connection, folder, query, message):
    with pytest.raises(WhyspanError, match=message):
        run_select(connection, query.format(folder=folder))
    assert not (folder / "copy.csv").exists()
