"""The process behind `Diagnoser`. It makes one pass, and puts the result in the file that held the request."""

import pickle
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from whyspan.contract.errors import first_line
from whyspan.query.connect import Options
from whyspan.receiver.child import serve_the_receiver
from whyspan.receiver.diagnoser import OTHER, PASS_FILE, Pass, ProblemCounts
from whyspan.triage.problem import Problem, began_at
from whyspan.triage.problems import diagnose_new_runs, problems

PASS_SECONDS = 30.0
WORST = NEWEST = 20
_STEP_CHARACTERS = 80


def run_pass(store: str, options: Options) -> Pass:
    try:
        is_current = diagnose_new_runs(store, options, PASS_SECONDS)
        return Pass(bounded(problems(store, **options).problems) if is_current else None)
    except Exception as error:
        return Pass(error=first_line(error) or type(error).__name__)


def bounded(found: Sequence[Problem]) -> list[ProblemCounts]:
    """The worst problems, and the newest, which are small when an alert should tell of them. The rest count as one."""
    lesser = sorted(found[WORST:], key=began_at, reverse=True)
    counts = map(_counts, (*found[:WORST], *lesser[:NEWEST]))
    users = {user for each in lesser[NEWEST:] for user in each.user_ids}
    return [*counts, ProblemCounts(OTHER, "", sum(each.runs for each in lesser[NEWEST:]), len(users))]


def _counts(problem: Problem) -> ProblemCounts:
    step, last_seen = problem.step[:_STEP_CHARACTERS], datetime.fromisoformat(problem.last_seen).timestamp()
    return ProblemCounts(problem.id, step, problem.runs, problem.users, began_at(problem), last_seen)


def main(scratch: Path) -> None:
    file = scratch / PASS_FILE
    request = pickle.loads(file.read_bytes())
    serve_the_receiver(scratch)
    done = run_pass(*request)
    with suppress(FileNotFoundError):  # The receiver has just been killed.
        file.write_bytes(pickle.dumps(done._replace(cpu_seconds=time.process_time())))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
