"""How often `whyspan why` names the right root cause, beside two naive ways.

    python -m benchmarks.accuracy [DIRECTORY]

The directory holds `<producer>/<scenario>.truth.json`, each beside its `.otlp.jsonl` or `.pb`.
"""

import argparse
import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import whyspan
from whyspan.analysis.why import explain
from whyspan.api.importing import import_files
from whyspan.graph.indexer import scratch_directory
from whyspan.graph.slices import Slice, load_upstream_edges
from whyspan.otlp.span import SpanKey
from whyspan.store.database import Connection

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "traces"
BEHAVIOUR = frozenset(
    ("missing_parent", "lost_context", "unanswered_tool_call", "missing_consumer", "loop", "repeated_state")
) | {"step_limit", "unknown_model", "model_mismatch"}
METHODS = ("whyspan why", "parent ids and links, deepest error", "whole run, earliest error")


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    truth: dict[str, Any]

    @property
    def right_answers(self) -> set[str]:
        return set(self.truth["root_causes"])


@dataclass(frozen=True)
class Answer:
    causes: list[str]
    slice: frozenset[str]
    findings: frozenset[str] = frozenset()
    path_spans: int = 0
    """From the first cause to the target."""


@dataclass
class Score:
    right: int = 0
    with_cause: int = 0
    innocent_first: int = 0
    reached: int = 0
    to_reach: int = 0
    slice_spans: int = 0
    false_causes: int = 0
    broken_found: int = 0
    broken: int = 0
    false_findings: int = 0


def load_cases(directory: Path) -> list[Case]:
    cases = []
    for labels in sorted(directory.glob("*/*.truth.json")):
        stem = labels.name.removesuffix(".truth.json")
        lines = labels.with_name(f"{stem}.otlp.jsonl")
        path = lines if lines.exists() else labels.with_name(f"{stem}.pb")
        cases.append(Case(f"{labels.parent.name}/{stem}", path, json.loads(labels.read_text("utf-8"))))
    return cases


def open_store(cases: Iterable[Case]) -> Connection:
    store = scratch_directory()
    import_files([case.path for case in cases], store)
    return whyspan.connect(store, final=True)


def target_of(connection: Connection, case: Case) -> SpanKey:
    [row] = connection.execute(
        "SELECT trace_id, span_id FROM steps WHERE span_id = ?", [case.truth["target"]]
    ).fetchall()
    return SpanKey(*row)


def ours(connection: Connection, case: Case, findings: Iterable[str]) -> Answer:
    explanation = explain(connection, target_of(connection, case), case.truth.get("wrong_value"))
    path = len(explanation.root_causes[0].path) if explanation.root_causes else 0
    causes = [cause.span_id for cause in explanation.root_causes]
    return Answer(causes, frozenset(view.span_id for view in explanation.slice), frozenset(findings) & BEHAVIOUR, path)


def baselines(connection: Connection, case: Case) -> list[Answer]:
    """What a trace viewer offers: the declared edges, and the spans with an error status."""
    target = target_of(connection, case)
    rows = connection.sql("SELECT span_id, status = 'error' FROM spans ORDER BY start_ns, span_id").fetchall()
    errors = [span_id for span_id, failed in rows if failed]
    declared = [edge for edge in load_upstream_edges(connection, [target.trace_id]) if edge.evidence == "declared"]
    depths = {key.span_id: depth for key, depth in Slice(target, declared).depths.items()}
    below = [span_id for span_id in reversed(errors) if span_id in depths]
    return [
        Answer(below[:1], frozenset(depths) - {target.span_id}),
        Answer(errors[:1], frozenset(span_id for span_id, _ in rows) - {target.span_id}),
    ]


def is_right(case: Case, answer: Answer) -> bool:
    return bool(answer.causes) and answer.causes[0] in case.right_answers


def score(cases: Sequence[Case], answers: Sequence[Answer]) -> Score:
    total = Score()
    for case, answer in zip(cases, answers, strict=True):
        truth = case.truth
        total.with_cause += bool(truth["root_causes"])
        total.right += is_right(case, answer)
        total.innocent_first += bool(set(answer.causes[:1]) & set(truth["must_not_blame"]))
        total.false_causes += bool(answer.causes) and not truth["root_causes"]
        total.reached += len(answer.slice & set(truth["must_reach"]))
        total.to_reach += len(truth["must_reach"])
        total.slice_spans += len(answer.slice)
        total.broken_found += len(answer.findings & set(truth["broken"]))
        total.broken += len(truth["broken"])
        total.false_findings += len(answer.findings) if truth["healthy"] else 0
    return total


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", nargs="?", type=Path, default=CORPUS)
    directory = parser.parse_args(arguments).directory
    if not (cases := load_cases(directory)):
        print(f"{directory} holds no labelled traces", file=sys.stderr)
        return 2
    answers = []
    for case in cases:
        with open_store([case]) as connection:
            codes = [code for (code,) in connection.sql("SELECT code FROM findings").fetchall()]
            answer = ours(connection, case, codes)
            answers.append([answer, *baselines(connection, case)])
        right = is_right(case, answer) if case.truth["root_causes"] else not answer.causes
        reach = f"{len(answer.slice & set(case.truth['must_reach']))}/{len(case.truth['must_reach'])}"
        print(f"{case.name:50} {'right' if right else 'WRONG':6} reach {reach:5} {' '.join(sorted(answer.findings))}")
    print(f"\n{'':37}{'First cause':>12}{'Innocent':>10}{'False':>7}{'Reached':>9}{'Mean slice':>12}")
    scores = [score(cases, column) for column in zip(*answers, strict=True)]
    for method, total in zip(METHODS, scores, strict=True):
        print(
            f"{method:37}{f'{total.right}/{total.with_cause}':>12}{total.innocent_first:10}{total.false_causes:7}"
            f"{f'{total.reached}/{total.to_reach}':>9}{total.slice_spans / len(cases):12.1f}"
        )
    print(f"\nBroken chains found: {scores[0].broken_found}/{scores[0].broken}.", end=" ")
    print(f"Findings on healthy runs: {scores[0].false_findings}.")
    if paths := [row[0].path_spans for row in answers if row[0].causes]:
        print(f"Mean path from the first cause to the target: {sum(paths) / len(paths):.1f} spans.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
