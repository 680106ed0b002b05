"""What a command leaves out at its start and its end, and that another's code does not notice."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import WHYSPAN
from tests.support.stores import traces
from whyspan.index.indexer import refresh_index
from whyspan.store.segments import Store

# Each takes from 5 ms to 250 ms to load, and an answer from the index needs none of them.
HEAVY = {"aiohttp", "asyncio", "filelock", "genai_prices", "google.protobuf", "grpc", "numpy.ma", "pandas", "rich"}
HEAVY |= {"duckdb", "opentelemetry.trace", "rustworkx", "whyspan.redaction.secrets", "whyspan.replaying.loading"}
GUEST = """
import pandas

log = open("log.txt", "w")
log.write(pandas.NAME)


def recognises(span):
    return False
"""


@pytest.fixture
def span_id():
    """In an indexed store. The working directory has a stand-in for pandas."""
    spans = traces(1)
    Store(".whyspan").append(spans)
    refresh_index(Store(".whyspan"))
    Path("pandas.py").write_text("NAME = 'pandas'\n__version__ = '0'\nNA = NaT = Timedelta = Timestamp = None\n")
    return spans[-1].span_id


def run(*command, **streams):
    environment = os.environ | {"PYTHONPATH": os.getcwd(), "PYTHONUNBUFFERED": ""}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(command, env=environment, text=True, timeout=120, **streams)


def loaded_by(*arguments):
    done = run(sys.executable, "-v", WHYSPAN, *arguments)
    assert done.returncode == 0, done.stderr
    assert "# cleanup" not in done.stderr, "the interpreter took itself apart"
    return set(re.findall(r"^import '([\w.]+)'", done.stderr, re.MULTILINE))


def test_why_loads_only_what_its_answer_needs(span_id):
    loaded = loaded_by("why", span_id)
    assert "whyspan.diagnosis.verdict" in loaded
    assert loaded & HEAVY == set()


def test_help_loads_nothing_of_the_analysis():
    loaded = loaded_by("--help")
    assert "whyspan.cli.commands.why" in loaded
    assert loaded & {*HEAVY, "numpy", "pyarrow", "whyspan.values"} == set()


@pytest.mark.live("a few seconds")
def test_the_server_chooses_arrows_allocator_before_arrow_is_loaded(monkeypatch):
    monkeypatch.delenv("ARROW_DEFAULT_MEMORY_POOL", raising=False)
    # The server loads all that it needs, and then refuses this retention.
    script = """
from whyspan.cli.main import run_command
run_command(["serve", "--retention", "0s"])
import pyarrow
print(pyarrow.default_memory_pool().backend_name)
"""
    done = run(sys.executable, "-c", script)
    assert "would delete everything" in done.stderr
    assert done.stdout.strip() == "system" or platform.libc_ver()[0] != "glibc"


@pytest.mark.live("a few seconds")
def test_buffered_output_is_written_and_temporary_files_go(span_id, tmp_path, monkeypatch):
    assert run(WHYSPAN, "export", "spans.json").returncode == 0
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    done = run(WHYSPAN, "sql", "--from", "spans.json", "--csv", "SELECT span_id FROM spans")
    assert span_id in done.stdout.split()
    assert list(scratch.iterdir()) == []


@pytest.mark.live("a few seconds, and /dev/full")
def test_output_that_cannot_be_written_is_a_failure(span_id):
    with open("/dev/full", "w") as full:
        done = run(WHYSPAN, "sql", "--csv", "SELECT span_id FROM spans", stdout=full)
    assert done.returncode != 0
    assert "No space left" in done.stderr


@pytest.mark.live("a few seconds")
@pytest.mark.parametrize("is_plugin", [False, True])
def test_anothers_code_has_pandas_and_its_finalisers_run(span_id, is_plugin):
    Path("guest.py").write_text(GUEST)
    if is_plugin:
        Path("guest-1.dist-info").mkdir()
        Path("guest-1.dist-info/METADATA").write_text("Name: guest\nVersion: 1\n")
        Path("guest-1.dist-info/entry_points.txt").write_text("[whyspan.dialects]\nguest = guest\n")
    done = run(WHYSPAN, "why", span_id, *([] if is_plugin else ["--load", "guest"]))
    assert done.returncode == 0, done.stderr
    assert Path("log.txt").read_text() == "pandas"
