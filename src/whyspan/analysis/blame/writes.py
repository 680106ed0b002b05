"""The writes to shared state that may have broken a call: to what it read, or to a file that a command ran on."""

import re
from collections.abc import Iterator
from posixpath import basename

from whyspan.analysis import explanation as how
from whyspan.analysis.blame.errors import ErrorKind
from whyspan.analysis.blame.provenance import Tracer
from whyspan.analysis.blame.scene import Scene, operation_on_state
from whyspan.analysis.blame.trail import Suspect, Visit
from whyspan.analysis.blame.values import DISTINCTIVE, Content, Needle, pieces_of
from whyspan.contract import names
from whyspan.dialects.content import as_text, phrase
from whyspan.dialects.step import TOOL
from whyspan.graph.trace import Node

_MAX_WRITES = 50
_LAST_LINES = 5
# On the scale of inquiry.py. A command is likelier to fail over what was just changed than by itself.
_READ, _BEFORE_COMMAND, _QUOTED = 24, 67, 145
_IF_NAMED, _IF_READ = 20, 12
# Where an error was, which is not what it complains of: `File "a.py", line 3`, `a.py:3:`, `a.sh: 3:`.
_LOCATION = re.compile(r'File "[^"\n]*", line \d+|(?<!\S)[^\s:]+: ?(?:line )?\d+(?::\d+)?:|^exit code -?\d+', re.M)


def complaint(node: Node) -> str:
    """What a failing command said last, the latest line first."""
    lines = f"{as_text(node.step.result)}\n{node.step.error or ''}".replace("\\n", "\n").splitlines()
    return _LOCATION.sub(" ", "\n".join([line for line in reversed(lines) if line.strip()][: _LAST_LINES + 1]))


def suspect_writes(scene: Scene, tracer: Tracer, call: Visit, kind: ErrorKind) -> Iterator[Suspect]:
    node = call.node
    read: dict[Node, Visit] = {}
    for reader in (node, *scene.subtree(node)):
        here = call if reader is node else call.to(reader)
        for feeder in scene.feeders(reader, names.LINK_TYPE_STATE, names.LINK_TYPE_INPUT):
            read.setdefault(feeder, here.to(feeder))
    writes = [
        each for each in scene.upstream() if operation_on_state(each) not in (None, "read") and not node.contains(each)
    ]
    if not writes:
        return
    said = phrase([node.step.error, node.step.arguments, node.step.result])
    complained_of = pieces_of(complaint(node)) if kind.is_exit else []
    replaced: set[str] = set()
    for place, write in enumerate(sorted(writes, key=lambda write: -write.span.end_ns)[:_MAX_WRITES]):
        uri = as_text(write.span.attributes.get(names.RESOURCE_URI))
        visit = read.get(write) or call.to(write)
        if write.parent and write.parent.step.kind == TOOL:
            visit = visit.to(write.parent)
        stem = phrase(basename(uri).rpartition(".")[0] or basename(uri))
        is_named = kind.is_exit and len(stem.strip()) > 2 and stem in said
        points = _IF_NAMED * is_named + _IF_READ * (write in read) - min(place, 10)
        if quoted := _written(complained_of, scene.input(visit.node), Content(uri)):
            yield from _quoted_write(tracer, visit, quoted, uri, _QUOTED + points)
        elif uri not in replaced and (write in read or kind.is_exit):
            link = (
                "which the failure names"
                if is_named
                else "which the call read"
                if write in read
                else "before it failed"
            )
            score = (_BEFORE_COMMAND if kind.is_exit else _READ) + points
            yield Suspect(visit, how.SHARED_STATE, f"it changed {uri}, {link}", score, not (is_named and write in read))
        replaced.add(uri)


def _written(pieces: list[Needle], given: Content, uri: Content) -> Needle | None:
    telling = (piece for piece in pieces if piece.number is None or piece.strength == DISTINCTIVE)
    return next((piece for piece in telling if piece.is_in(given) and not piece.is_in(uri)), None)


def _quoted_write(tracer: Tracer, visit: Visit, value: Needle, uri: str, score: int) -> Iterator[Suspect]:
    """The write and, before it, a tool from which the written value had come."""
    visit.needle, visit.made = value, False
    for origin in tracer.trace(visit):
        if origin.mechanism in (how.TOOL_RESULT, how.SHARED_STATE) and not origin.visit.change:
            origin.score, origin.reason = score + 1, f"{origin.reason}; it was then written to {uri}"
            yield origin
    yield Suspect(visit, how.SHARED_STATE, f"it wrote {value.quoted}, which the failure quotes, to {uri}", score)
