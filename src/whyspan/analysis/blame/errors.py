"""Follows an error down to where it was raised, and reads what kind of error it is."""

import re
from collections import deque
from collections.abc import Callable

from whyspan.analysis.blame.scene import Scene
from whyspan.analysis.blame.trail import Visit
from whyspan.dialects.outcomes import error_message, exception_type
from whyspan.dialects.step import OK, TOOL
from whyspan.graph.recovery import RETRIED, same_error
from whyspan.graph.tables import DECLARED
from whyspan.graph.trace import Node

# The vocabulary is that of HTTP, POSIX and the common runtimes' exceptions.
_ENVIRONMENT = re.compile(
    r"timed? ?out|deadline"
    r"|(?:service|server|temporarily|backend|upstream|index|api|database) (?:is )?(?:unavailable|down|busy)"
    r"|unreachable|overloaded|maintenance|rate.?limit|too many (?:requests|connections|open files)|throttl|quota"
    r"|try again|unauthori[sz]ed|unauthenticated|authentication|forbidden"
    r"|(?:permission|access) (?:was )?(?:denied|refused)"
    r"|rejected permission"
    r"|(?:token|credentials?|certificate|api.?key|session) (?:has |is |was )?(?:expired|revoked|invalid)"
    r"|(?:expired|revoked|invalid) (?:\w+ )?(?:token|credentials?|certificate|api.?key)"
    r"|connection (?:was )?(?:refused|reset|closed|lost|aborted|pool)|(?:could not|cannot|failed to|unable to) connect"
    r"|broken pipe|\bE(?:CONN\w+|PIPE|NOSPC|NOMEM)\b|no space left|disk (?:is )?full|out of memory|deadlock"
    r"|internal server error|bad gateway"
    r"|(?:http|status|code|answered|returned|responded|error)\W{1,4}(?:with )?(?:401|403|408|429|50[0234]|529)\b"
    r"|^\W*(?:401|403|429|50[0234])\b",
    re.I,
)
_QUANTITY = re.compile(
    r"exceed|\blimit|\bover\b"
    r"|too (?:large|small|high|low|big|many|few|heavy)|insufficient|negative|positive|minimum|maximum"
    r"|out of range|(?:more|less|greater) than|\babove\b|\bbelow\b|by zero|overflow|mismatch",
    re.I,
)
_TIMEOUT = re.compile(r"timed? ?out|deadline", re.I)
_OVERFLOW = re.compile(r"context.?(?:length|window)|(?:prompt|input|request) (?:is )?too (?:long|large)", re.I)
_ABSENCE = re.compile(r"not ?found|no such|does ?n.t exist|does not exist|unknown|unrecogni[sz]ed|\b404\b|ENOENT", re.I)
_REJECTION = re.compile(
    r"invalid|illegal|malformed|reject|declin|refus|must|cannot|can't"
    r"|not (?:allowed|valid|supported|available|eligible)"
    r"|unsupported|expected|required|missing|closed|discontinued|expired|already|conflict|bad request"
    r"|\bempty\b|\bno \w+|NoneType|\bundefined\b|\b(?:400|409|410|422)\b"
    r"|(?:Value|Lookup|Key|Index|Type|Range|Validation|Assertion|Arithmetic|Argument|Parse|Decode)(?:Error|Exception)",
    re.I,
)


class ErrorKind:
    def __init__(self, node: Node) -> None:
        message, raised = error_message(node.step)[:2000], exception_type(node.span)
        stated = f"{raised} {node.step.error or ''}"[:2000]
        self.is_exit = message.startswith("exit code")
        self.is_absence = bool(_ABSENCE.search(stated))
        self.is_environment = (
            bool(_ENVIRONMENT.search(message[:300]) or _ENVIRONMENT.search(raised)) and not self.is_exit
        )
        self.is_timeout = bool(_TIMEOUT.search(stated))
        self.is_overflow = bool(_OVERFLOW.search(stated))
        self.is_quantity = bool(_QUANTITY.search(message))
        self.is_rejection = self.is_absence or self.is_quantity or bool(_REJECTION.search(stated))


def raised_at(scene: Scene, start: Visit, has_failed: Callable[[Node], bool]) -> list[Visit]:
    """The spans whose own errors propagated to this one. It may be itself."""
    ends = []
    seen = {start.node}
    pending = deque([start])
    while pending:
        visit = pending.popleft()
        sources = [node for node in _failed_sources(scene, visit.node, has_failed) if node not in seen]
        seen.update(sources)
        pending += map(visit.to, sources)
        if not sources:
            ends.append(visit)
    return ends


def _failed_sources(scene: Scene, node: Node, has_failed: Callable[[Node], bool]) -> list[Node]:
    failures = []
    latest_start = 0
    pending = scene.below(node)
    while pending:
        inner = pending.pop()
        latest_start = max(latest_start, inner.span.start_ns)
        if has_failed(inner):
            failures.append(inner)
        elif inner.step.kind != TOOL or inner.step.outcome != OK:
            pending += scene.below(inner)
    linked = [
        feeder
        for feeder in scene.feeders(node)
        if has_failed(feeder)
        and feeder.recovery != RETRIED
        and (edge := scene.edge(feeder, node))
        and edge.evidence == DECLARED
    ]
    failures = sorted((each for each in failures if each.recovery != RETRIED or node.recovery), key=lambda n: n.first)
    if quoted := [each for each in (*failures, *linked) if same_error(node, each)]:
        # Of several attempts with one message, the last is the one that was raised on.
        return [each for each in quoted if each.span.end_ns >= latest_start or each in linked] or quoted[-1:]
    standing = [each for each in failures if not each.recovery]
    last = [each for each in standing if each.missing or each.span.end_ns >= latest_start]
    return [*(last or ([] if node.step.error else standing[-1:])), *linked]
