"""Replays events through a plugin, and asks what whyspan makes of its spans."""

import json
import subprocess
from pathlib import Path

import whyspan
from tests.support.needs import program, shared
from tests.support.runtimes.loopback import Loopback


class Traces:
    def __init__(self, path, **options):
        self.path, self.text = path, path.read_text()
        self.connection = whyspan.connect(files=[path], **options)
        self.runs = self.rows("FROM runs ORDER BY coalesce(start_time, queued_time)")
        self.findings = self.rows("FROM findings")
        self.spans = self.rows("FROM spans ORDER BY start_ns")
        for span in self.spans:
            span["attributes"], span["links"] = json.loads(span["attributes"]), json.loads(span["links"] or "[]")

    def rows(self, query, *parameters):
        return self.connection.sql(query, params=parameters).to_arrow_table().to_pylist()

    def runs_of(self, **wanted):
        return having(self.runs, wanted)

    def run(self, **wanted):
        (run,) = self.runs_of(**wanted)
        return run

    def codes(self, **wanted):
        return sorted(finding["code"] for finding in having(self.findings, wanted))

    def steps(self, run, prefix=""):
        return [
            span
            for span in self.spans
            if span["attributes"].get("whyspan.run.id") == run["run_id"] and span["name"].startswith(prefix)
        ]

    def causes(self, span):
        return {row["span_id"] for row in self.rows("FROM causes(?)", span["span_id"])}

    def linked(self, span, type):
        edges = self.rows("FROM edges WHERE effect_span_id = ? AND type = ?", span["span_id"], type)
        return {edge["cause_span_id"] for edge in edges}


def having(rows, wanted):
    return [row for row in rows if wanted.items() <= row.items()]


def ids(spans):
    assert spans
    return {span["span_id"] for span in spans}


def recordings(runtime):
    return [
        {
            "name": path.name.removesuffix(".events.jsonl"),
            "records": list(map(json.loads, path.read_bytes().splitlines())),
        }
        for path in sorted(shared(f"runtimes/{runtime}").glob("*.events.jsonl"))
    ]


def replay(runtime, scenarios, directory, **options):
    """Each scenario becomes a service of its name. `warnings` is what the plugin logged."""
    with Loopback() as sink:
        command = [program("node"), Path(__file__).with_name("replay.mjs"), runtime, sink.url]
        done = subprocess.run(
            command, input=json.dumps(scenarios), cwd=directory, capture_output=True, text=True, timeout=120
        )
    assert done.returncode == 0, done.stderr
    traces = Traces(sink.save(directory / "traces.jsonl"), **options)
    traces.warnings = done.stderr.splitlines()
    return traces
