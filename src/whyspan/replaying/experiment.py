"""The experiment on one decision: reproduce it, choose baselines, and vary its ports."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from whyspan.contract import names
from whyspan.contract.encoded import RAISED
from whyspan.contract.errors import WhyspanError
from whyspan.contract.settings import duration_seconds, setting
from whyspan.replaying import passing
from whyspan.replaying.game import Game, OutOfBudgetError, members, wilson_interval
from whyspan.replaying.minimal import minimal_sets
from whyspan.replaying.report import (
    EXACT,
    FROM_DECLARATION,
    FROM_PASSING_RUNS,
    SAMPLED,
    Interaction,
    Port,
    Replay,
)
from whyspan.replaying.rerun import Rerun
from whyspan.replaying.shapley import shares
from whyspan.replaying.values import fingerprint, kind_of, show
from whyspan.store.database import Connection

DEFAULT_BUDGET = 20_000
DEFAULT_REPEATS = 30
DEFAULT_CALL_TIMEOUT = 30.0
_REPRODUCTIONS = 5

Judge = Callable[[Any], bool]
"""Whether a step's encoded output would still lead to the outcome that is being explained."""


@dataclass(frozen=True, slots=True)
class Effort:
    repeats: int | None = None
    """Runs of each combination. By default one, or DEFAULT_REPEATS for a decision that is not deterministic."""
    budget: int = DEFAULT_BUDGET
    """Runs of each decision, besides those that reproduce it."""
    call_timeout: float = field(default_factory=lambda: duration_seconds(setting("call_timeout", DEFAULT_CALL_TIMEOUT)))
    """Seconds for each run."""

    def __post_init__(self) -> None:
        if self.repeats is not None and self.repeats < 1:
            raise WhyspanError("repeats must be at least 1")
        if not 0 < self.call_timeout <= 86_400:
            raise WhyspanError("the call timeout must be more than 0 and at most a day")
        if self.budget < 2 * (self.repeats or 1):
            raise WhyspanError(f"a budget of {self.budget} runs is too small to compare anything")


class Experiment:
    def __init__(self, connection: Connection, rerun: Rerun, effort: Effort, judge: Judge | None = None) -> None:
        self.rerun = rerun
        self.judge = judge or rerun.is_recorded
        self.baselines: dict[str, Any] = {}
        self.raised: set[str] = set()
        """The exceptions that stood for another outcome."""
        self.report = report = self._reproduce(effort)
        if rerun.changes:
            report.what_if = rerun.trial(report.repeats, rerun.changes)
        if report.reproduced:
            self._choose_baselines(connection)
            self._vary(effort.budget)

    def _reproduce(self, effort: Effort) -> Replay:
        rerun, span = self.rerun, self.rerun.span
        trial = rerun.trial(_REPRODUCTIONS)
        repeats = effort.repeats or (DEFAULT_REPEATS if trial.interval else 1)
        if repeats > _REPRODUCTIONS and (longer := rerun.trial(repeats)).same >= min(trial.same, 1):
            longer.interval = wilson_interval(longer.same, longer.runs)
            trial = longer
        return Replay(
            **span.key._asdict(),
            name=span.name,
            function=span.attributes[names.FUNCTION_NAME],
            outcome=show(rerun.outcome),
            reproduced=trial.same > 0,
            reproduction=trial,
            code_changed=rerun.code_changed,
            repeats=repeats,
            ports=[Port(name=port, value=rerun.shown(port)) for port in rerun.ports],
        )

    def _choose_baselines(self, connection: Connection) -> None:
        report, recorded = self.report, self.rerun.ports
        runs = passing.passing_runs(connection, report.function, self.rerun.span.key)
        runs = [run for run in runs if self.rerun.can_use(run.ports)]
        report.passing_runs = len(runs)
        declared = self.rerun.declared_baselines()
        # A run with the same outcome cannot show what would have changed it.
        contrasting = [run for run in runs if run.outcome != fingerprint(self.rerun.outcome)] or runs
        open_ports = [port for port in recorded if port not in declared and port not in self.rerun.supplied]
        taken = {
            port: value for port in open_ports for value in passing.usual_other_value(contrasting, port, recorded[port])
        }
        if taken and self.gives_outcome(recorded | taken | declared):
            # Values from different runs may mix into the same outcome again, as in `a == b`.
            whole = {port: contrasting[0].ports[port] for port in open_ports if port in contrasting[0].ports}
            taken = taken if self.gives_outcome(recorded | whole | declared) else whole
        self.baselines = taken | declared
        for port in report.ports:
            if port.name in self.baselines:
                port.baseline = show(self.baselines[port.name])
                port.baseline_from = FROM_DECLARATION if port.name in declared else FROM_PASSING_RUNS
                port.varied = fingerprint(self.baselines[port.name]) != fingerprint(recorded[port.name])
            if port.name not in self.rerun.supplied:
                port.oddity = passing.oddity(runs, port.name, recorded[port.name])
                port.unlike_passing = None if port.oddity is None else port.oddity > passing.UNLIKE

    def inputs(self, kept: list[str]) -> dict[str, Any]:
        """These ports as recorded, and the others at their baselines."""
        return self.rerun.ports | {port: value for port, value in self.baselines.items() if port not in kept}

    def gives_outcome(self, ports: dict[str, Any]) -> bool:
        outcome = self.rerun.run(ports)
        if kind_of(outcome) == RAISED and not self.rerun.is_recorded(outcome):
            self.raised.add(show(outcome))
            return False
        return self.judge(outcome)

    def _vary(self, budget: int) -> None:
        report = self.report
        varied = [port for port in report.ports if port.varied]
        if not varied:
            return

        def named(coalition: int) -> list[str]:
            return [varied[player].name for player in members(coalition)]

        game = Game(
            len(varied), lambda coalition: self.gives_outcome(self.inputs(named(coalition))), report.repeats, budget
        )
        report.method, report.complete = EXACT if game.enumerable else SAMPLED, False
        with suppress(OutOfBudgetError):
            found = minimal_sets(game)
            report.minimal_sets, report.complete = list(map(named, found.sets)), found.complete
            if game.inputs_matter() or game.repeats == 1:
                for player, port in enumerate(varied):
                    without = game.everyone ^ 1 << player
                    port.needed = not (game.suffices(without) if game.repeats > 1 else game.worth(without))
            estimates = shares(game)
            for player, estimate in estimates.ports.items():
                varied[player].shapley, varied[player].interval = estimate
            report.interactions = [
                Interaction(ports=(varied[one].name, varied[other].name), value=value, interval=interval)
                for (one, other), (value, interval) in sorted(
                    estimates.pairs.items(), key=lambda item: -abs(item[1].value)
                )
            ]
        report.calls = game.calls
