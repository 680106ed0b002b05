"""The checks. Each compares what one step put out with what it was given, and returns two excerpts that disagree."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from whyspan.contract.findings import CHECKS_ENTRY_POINTS
from whyspan.contract.plugins import entry_points
from whyspan.diagnosis.checks import contradictions, copying, joins, omissions, records, results, staleness, statements
from whyspan.diagnosis.checks.mismatch import Mismatch
from whyspan.diagnosis.exchanges import Exchange
from whyspan.diagnosis.explanation import INVENTED_VALUE, TOOL_RESULT, TRANSFORM
from whyspan.dialects.step import FAILED, MODEL, OTHER, TOOL
from whyspan.graph.recovery import RETRIED

__all__ = ["Check", "Exchange", "Mismatch"]


class Check(NamedTuple):
    name: str
    run: Callable[[Exchange], Iterable[Mismatch]]
    precise: bool = False
    """Its certain mismatches make the verdict `found`, and `check --content` reports them."""
    mechanism: str = TRANSFORM
    is_faint: bool = False
    """Short of certain, it fires on healthy steps so often that any other check comes first."""


class Evidence(NamedTuple):
    check: Check
    mismatch: Mismatch

    @property
    def is_precise(self) -> bool:
        return self.check.precise and self.mismatch.certain


# Between two steps with evidence of one strength, neither upstream of the other, this order decides.
BUILT_IN = (
    Check("miscalculated", copying.miscalculated, precise=True),
    Check("miscopied", copying.miscopied, precise=True, mechanism=INVENTED_VALUE),
    Check("wrong_unit", records.wrong_unit, precise=True),
    Check("wrong_record", records.wrong_record, precise=True),
    Check("other_question", results.other_question, precise=True, mechanism=TOOL_RESULT),
    Check("ignored_error", statements.ignored_error, precise=True),
    Check("incomplete", statements.incomplete, precise=True),
    Check("missing_input", joins.missing_input, precise=True),
    Check("followed_the_data", results.followed_the_data, mechanism=TOOL_RESULT),
    Check("claimed", statements.claimed, precise=True, mechanism=INVENTED_VALUE),
    Check("swallowed_error", results.swallowed_error, mechanism=TOOL_RESULT),
    Check("repeated", statements.repeated),
    Check("changed", copying.changed, mechanism=INVENTED_VALUE),
    Check("stale", staleness.stale, precise=True, mechanism=TOOL_RESULT),
    Check("contradiction", contradictions.contradiction, precise=True, mechanism=TOOL_RESULT),
    Check("dropped", omissions.dropped, precise=True),
    Check("wrong_field", records.wrong_field, precise=True, is_faint=True),
    Check("unlike_its_past", results.unlike_its_past, mechanism=TOOL_RESULT, is_faint=True),
    Check("unsupported", copying.unsupported, precise=True, mechanism=INVENTED_VALUE, is_faint=True),
)


@cache
def all_checks() -> tuple[Check, ...]:
    added = []
    for entry in sorted(entry_points(group=CHECKS_ENTRY_POINTS), key=lambda entry: entry.name):
        try:
            added.append(Check(*entry.load()))
        except Exception as error:  # Another package's fault must not stop the answer.
            logging.getLogger("whyspan").warning("the check %s cannot be loaded: %s", entry.name, error)
    return (*added, *BUILT_IN)


def examine(step: Exchange, *, only_precise: bool = False) -> list[Evidence]:
    if not _does_work(step):
        return []
    checks = (check for check in all_checks() if check.precise or not only_precise)
    found = [Evidence(check, _doubted(step, each)) for check in checks for each in _run(check, step)]
    return [each for each in found if each.is_precise or not only_precise]


def _run(check: Check, step: Exchange) -> Iterator[Mismatch]:
    try:
        yield from check.run(step)
    except Exception as error:  # The other checks still count.
        note = f"The check {check.name} broke, and was left out: {error!r:.200}"
        if note not in step.others.graph.limitations:
            logging.getLogger("whyspan").warning("%s", note)
        step.others.graph.limitations[note] = None


def _does_work(step: Exchange) -> bool:
    """A framework's wrappers repeat the content of the calls below them, and its routers that of the whole run."""
    node = step.node
    if step.kind in (MODEL, TOOL) or node.span.links or node.step.follows:
        return not node.missing
    below = step.others.graph.subtree(node)
    is_plain = step.kind == OTHER and not any(each.step.kind in (MODEL, TOOL) for each in below)
    return is_plain and node.step.result is not None and "messages" not in step.result.text[:200]


def _doubted(step: Exchange, mismatch: Mismatch) -> Mismatch:
    """Nothing is certain where inputs went unrecorded, or where the agent put its slip right."""
    if not mismatch.certain or step.kind != MODEL:
        return mismatch
    asked = (step.others[each] for each in step.others.calls(step.node, TOOL) if each.step.outcome == FAILED)
    is_mended = any(
        each.asker is step and each.node.recovery == RETRIED and any(map(each.was_given, mismatch.values))
        for each in asked
    )
    return replace(mismatch, certain=step.is_fully_recorded and not is_mended)
