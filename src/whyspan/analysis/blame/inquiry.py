"""Decides what to follow from the target, and scores what each walk finds."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping

from whyspan.analysis import explanation as how
from whyspan.analysis.blame.elsewhere import Elsewhere, shared_words
from whyspan.analysis.blame.errors import ErrorKind, raised_at
from whyspan.analysis.blame.provenance import Tracer
from whyspan.analysis.blame.scene import Scene
from whyspan.analysis.blame.signs import exhausters, mix_ups, swallowed_error
from whyspan.analysis.blame.trail import Suspect, Visit
from whyspan.analysis.blame.values import COMMON, DISTINCTIVE, Needle, needle_for, needles_in, pieces_of
from whyspan.analysis.blame.writes import complaint, suspect_writes
from whyspan.contract import names
from whyspan.dialects.content import as_text, phrase, words
from whyspan.dialects.outcomes import error_message
from whyspan.dialects.step import FAILED, MODEL, OK, RUN, TOOL
from whyspan.graph.behaviour import Behaviour
from whyspan.graph.loops import REPEATS
from whyspan.graph.trace import Node

# Scores order the suspects, and mean nothing else.
_ORIGIN_SCORES = {
    how.INVENTED_VALUE: 58,
    how.TOOL_RESULT: 40,
    how.SHARED_STATE: 40,
    how.TRANSFORM: 28,
    how.USER_INPUT: 8,
}
SINGLED_OUT = 100
_CERTAIN = 300
_OWN_FAULT, _OWN_FAULT_IF_REJECTED = 55, 20
_MAX_FAILURES = 10
_QUOTED_WORDS = 4


class Inquiry:
    def __init__(self, scene: Scene, elsewhere: Elsewhere, run_states: Mapping[str | None, str]) -> None:
        self._scene = scene
        self._tracer = Tracer(scene, elsewhere)
        self._run_states = run_states
        self._behaviours: dict[str, Behaviour] = {}
        self.followed: list[Suspect] = []
        """Walks that accuse nobody, but whose edges belong in the slice."""

    def has_failed(self, node: Node) -> bool:
        is_dead = node.missing and node.step.kind == RUN and self._run_states.get(node.step.run_id) != "running"
        return is_dead or node.step.outcome == FAILED

    def about_value(self, target: Node, value: str) -> list[Suspect] | None:
        """None if the value leads nowhere from this span."""
        scene, needle = self._scene, needle_for(value)
        if needle.strength == COMMON:
            scene.limitations[f"{value!r} is too common to trace. Give more of the text around it."] = None
            return None
        start = Visit(target, needle)
        if not needle.is_in(scene.output(target)) and not self._scene.inner_holder(target, needle):
            holders = (node for node in scene.upstream() if needle.is_in(scene.output(node)))
            if needle.is_in(scene.input(target)):
                start.made = False
            elif holder := next(holders, None):
                scene.limitations[f"{value!r} is not in this span. It was traced from '{holder.label}', upstream."] = (
                    None
                )
                start = Visit(target).to(holder)
                start.needle = needle
            else:
                scene.limitations[f"{value!r} is in no recorded input or output of this span, or upstream of it."] = (
                    None
                )
                return None
        if not (suspects := self._walk(start, SINGLED_OUT)):
            scene.limitations[
                f"No span is known to have made {value!r}: it may come from the instructions or the code."
            ] = None
        return suspects

    def about_wrong_outcome(self, target: Node, reason: str) -> list[Suspect]:
        """It was marked as wrong. The values that the mark names are followed first."""
        said, suspects = self._scene.content(reason), []
        named = [piece for piece in pieces_of(reason) if self._scene.inner_holder(target, piece)]
        for needle in dict.fromkeys((*_with_pieces(target.step.output), *named)):
            suspects += self._walk(Visit(target, needle), SINGLED_OUT if needle.is_in(said) else 0)
        if not suspects:
            for _, needle in needles_in(target.step.arguments):
                suspects += self._walk(Visit(target, needle, made=False, change=f"'{target.label}' used it"), 0)
        own = Suspect(Visit(target), how.TRANSFORM, f"its outcome was marked as wrong: {reason}", 15, weak=True)
        return [*suspects, *self._swallowers(Visit(target)), own]

    def about_outcome(self, target: Node) -> list[Suspect]:
        start = Visit(target)
        if self.has_failed(target):
            return self._about_failure(start)
        for needle in _with_pieces(target.step.arguments if target.step.kind == TOOL else target.step.output)[:4]:
            if needle.strength == DISTINCTIVE and not needle.is_prose:
                self.followed += self._tracer.trace(Visit(target, needle, made=target.step.kind != TOOL))
        if loops := list(self._loops(start, only_final=True)):
            return loops
        fatal = next((node for node in self._scene.upstream() if self._spoiled(node, target)), None)
        return self._about_failure(start.to(fatal)) if fatal else []

    def _spoiled(self, node: Node, target: Node) -> bool:
        """A call failed for good, and the target's output quotes its error, or the target did nothing after it."""
        step = node.step
        if step.outcome != FAILED or node.recovery or step.kind not in (TOOL, MODEL):
            return False
        calls = [each for each in self._scene.subtree(target) if each.step.kind in (TOOL, MODEL)]
        last = max(calls, key=lambda call: call.span.start_ns, default=target)
        if target.contains(node) and not any(node.ended_before(call) for call in calls):
            return target.step.result is None and target.step.kind != TOOL
        error = words(error_message(step))
        return len(error) > 1 and shared_words(error, words(target.step.output or last.step.output)) >= min(
            _QUOTED_WORDS, len(error)
        )

    def _about_failure(self, start: Visit) -> list[Suspect]:
        suspects: list[Suspect] = []
        ends = raised_at(self._scene, start, self.has_failed)
        for place, end in enumerate(ends):
            suspects += self._about_error(end) if place < _MAX_FAILURES else [_own_fault(end, _OWN_FAULT)]
        return suspects

    def _about_error(self, end: Visit) -> list[Suspect]:
        node, kind = end.node, ErrorKind(end.node)
        if node.missing:
            return [Suspect(end, how.DIED, "it began and never finished", _CERTAIN)]
        chain = [end]
        while onward := chain[-1].onward:
            chain.append(onward)
        if any(visit.node.step.hit_step_limit for visit in chain):
            return [*(list(self._loops(end, only_final=False)) or self._busiest(end)), _own_fault(end, 0)]
        loops = list(self._loops(end, only_final=False, through={visit.node for visit in chain}))
        # The arguments that matter are those of the call that failed, even if something within it raised the error.
        call = next((visit for visit in chain if visit.node.step.kind in (TOOL, MODEL)), end)
        call = end if end.node.step.arguments is not None else call
        if node.step.kind == MODEL or kind.is_environment:
            return [
                *loops,
                *exhausters(self._scene, end, kind, _CERTAIN),
                _own_fault(end, _CERTAIN - 1, "and its error is not about its input" * (node.step.kind != MODEL)),
            ]
        if self._succeeded_with_the_same(call.node):
            return [*loops, _own_fault(end, _CERTAIN - 1, "and the same call succeeded later")]
        suspects = [
            *self._from_input(call, end, kind),
            *suspect_writes(self._scene, self._tracer, call, kind),
            *self._swallowers(end),
        ]
        if not kind.is_rejection:  # The error may name the user's value only to say what it was working on.
            for suspect in suspects:
                suspect.score = (
                    min(suspect.score, _OWN_FAULT - 1) if suspect.mechanism == how.USER_INPUT else suspect.score
                )
        own = _own_fault(end, _OWN_FAULT_IF_REJECTED if kind.is_rejection and not kind.is_exit else _OWN_FAULT)
        own.weak = any(suspect.mechanism != how.USER_INPUT for suspect in suspects)
        return [*loops, *suspects, own]

    def _succeeded_with_the_same(self, call: Node) -> bool:
        if call.step.kind != TOOL or call.step.arguments is None or ErrorKind(call).is_exit:
            return False
        later = (node for node in self._scene.traces[call.span.trace_id].order if call.ended_before(node))
        return any(
            (n.step.tool, n.step.arguments, n.step.outcome) == (call.step.tool, call.step.arguments, OK) for n in later
        )

    def _from_input(self, call: Visit, end: Visit, kind: ErrorKind) -> list[Suspect]:
        """The values that the error names, and after them the call's other arguments."""
        scene, node = self._scene, call.node
        if kind.is_exit and not kind.is_rejection:
            return []
        error = scene.content(complaint(end.node) if kind.is_exit else error_message(end.node.step))
        candidates: dict[Needle, bool] = {}
        for name, needle in needles_in(node.step.arguments):
            is_named = needle.is_in(error) or (len(name) > 2 and phrase(name) in error.phrase and not needle.is_prose)
            candidates[needle] = is_named
            for piece in pieces_of(needle.text) if needle.is_prose and not needle.is_in(error) else ():
                candidates[piece] = piece.is_in(error)
        # An error that quotes a value singles it out from those whose parameters it merely mentions.
        if any(needle.is_in(error) for needle in candidates):
            candidates = {needle: needle.is_in(error) for needle in candidates}
        if kind.is_exit:  # Most of a command line is the model's own wording.
            candidates = {needle: True for needle in candidates if needle.is_in(error)}
        suspects: list[Suspect] = []
        if node.step.kind != TOOL or node.step.arguments is None:
            for piece in pieces_of(error.text):
                if piece not in candidates and (inner := self._scene.inner_holder(node, piece)):
                    suspects += self._walk(call.to(inner, piece), SINGLED_OUT) if inner.step.outcome != FAILED else []
                elif piece not in candidates:
                    candidates[piece] = True
        if not candidates and node.step.arguments is None:
            change = f"'{node.label}' was fed it, and recorded no input"
            for feeder in scene.feeders(node, names.LINK_TYPE_INPUT)[:_MAX_FAILURES]:
                for _, needle in needles_in(feeder.step.output, 4):
                    suspects += self._walk(call.to(feeder, needle, change=change), 0)
        any_number_named = any(is_named and needle.number is not None for needle, is_named in candidates.items())
        for needle, is_named in sorted(candidates.items(), key=lambda item: not item[1]):
            is_amount = kind.is_quantity and needle.number is not None
            bonus = SINGLED_OUT if is_named else 0
            bonus += (10 if is_named or any_number_named else SINGLED_OUT - 20) if is_amount else 0
            walked = self._walk(call.to(node, needle, made=False), bonus, is_named=is_named)
            suspects += (*walked, *mix_ups(scene, call, needle, walked))
        return suspects

    def _walk(self, start: Visit, bonus: int, *, is_named: bool | None = None) -> list[Suspect]:
        is_named = bonus >= SINGLED_OUT if is_named is None else is_named
        kept = []
        for suspect in self._tracer.trace(start):
            needle = suspect.visit.needle
            assert needle
            suspect.score += _ORIGIN_SCORES[suspect.mechanism] + bonus
            suspect.score -= 4 * bool(suspect.visit.change) + 4 * (needle.strength != DISTINCTIVE)
            suspect.weak = suspect.weak or not is_named or bool(suspect.visit.change)
            if suspect.mechanism == how.INVENTED_VALUE and (
                not is_named or suspect.visit.change or needle is not start.needle
            ):
                # A model is meant to compose some values itself: a query, a page's size, tomorrow's date.
                if needle.is_prose or (needle.strength != DISTINCTIVE and not is_named):
                    suspect.score -= 45
                elif needle.is_round:
                    suspect.score -= 25
            kept.append(suspect)
        return kept

    def _swallowers(self, end: Visit) -> Iterator[Suspect]:
        """A default that stands in for a failed look-up is too common a value to trace, but its error shows."""
        for node in self._scene.upstream():
            is_source = node.step.result is not None and node.children and node.ended_before(end.node)
            if is_source and swallowed_error(self._scene, node):
                yield Suspect(end.to(node), how.TOOL_RESULT, "its result was upstream of the failure", 14, weak=True)

    def _behaviour(self, node: Node) -> Behaviour:
        trace_id = node.span.trace_id
        if trace_id not in self._behaviours:
            self._behaviours[trace_id] = Behaviour(self._scene.traces[trace_id], self._scene.flow(node))
        return self._behaviours[trace_id]

    def _loops(self, end: Visit, *, only_final: bool, through: set[Node] | None = None) -> Iterator[Suspect]:
        upstream = self._scene.slice.depths
        for loop in self._behaviour(end.node).loops:
            if through is not None and through.isdisjoint(loop.turns):
                continue
            if (loop.final or not only_final) and sum(turn.span.key in upstream for turn in loop.turns) > 1:
                visit = end
                for turn in reversed([turn for turn in loop.turns if turn.span.key in upstream]):
                    visit = visit.to(turn)
                yield Suspect(visit, how.LOOP, f"a loop began here: {loop.description}", _CERTAIN + loop.final)

    def _busiest(self, end: Visit) -> Iterator[Suspect]:
        """The run used up its steps, and no call repeated exactly."""
        nodes = [node for node in self._behaviour(end.node).nodes if node.span.key in self._scene.slice.depths]
        tools = [node for node in nodes if node.step.kind == TOOL]
        groupings: list[dict[Node, Hashable]] = [
            {node: (node.label, as_text(node.step.arguments)) for node in tools},
            {node: node.label for node in tools},
            {node: node.label for node in nodes if node.step.graph_step is not None},
        ]
        for marks in groupings:
            for mark, times in Counter(marks.values()).most_common(1):
                if times >= REPEATS:
                    first = next(node for node in marks if marks[node] == mark)
                    reason = f"'{first.label}' ran {times} times before the limit of steps, though not with one result"
                    yield Suspect(end.to(first), how.LOOP, reason, _OWN_FAULT, weak=True)
                    return


def _own_fault(end: Visit, score: int, remark: str = "") -> Suspect:
    step = end.node.step
    in_tool = step.kind == TOOL or (end.node.scope is not None and end.node.scope.step.kind == TOOL)
    mechanism = how.MODEL_FAILURE if step.kind == MODEL else how.TOOL_FAILURE if in_tool else how.STEP_FAILURE
    return Suspect(
        end, mechanism, f"it failed{remark and ', '}{remark}: {how.preview(step.error) or 'no message'}", score
    )


def _with_pieces(value: object) -> list[Needle]:
    whole = [needle for _, needle in needles_in(value)]
    pieces = [piece for needle in whole if needle.is_prose for piece in pieces_of(needle.text)]
    return list(dict.fromkeys((*pieces, *whole)))[:16]
