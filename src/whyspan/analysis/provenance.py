"""Where one field of a span's output came from."""

import dataclasses
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from whyspan.analysis.replay.values import field_at, kind_of, leaves, plain, show, why_lost
from whyspan.analysis.upstream import Input, Upstream
from whyspan.contract import names
from whyspan.contract.errors import WhyspanError
from whyspan.contract.fields import FieldPath, beyond, parse_path, show_path
from whyspan.graph.tables import MATCHED
from whyspan.graph.trace import Node
from whyspan.otlp.span import SpanKey
from whyspan.store.database import Connection

EXACT, COARSE = "exact", "coarse"
MAX_STEPS = 500
MAX_DEPTH = 100
_PRECISION = (MATCHED, COARSE, EXACT)
_UNKNOWN: Any = object()


@dataclasses.dataclass(slots=True, kw_only=True)
class Provenance:
    """A field of a span's output, and the fields that it came from."""

    trace_id: str
    span_id: str
    name: str
    field: str
    """Empty for the whole output."""
    value: str | None
    precision: str = EXACT
    """The weakest step between here and the field that was asked about: `exact`, `coarse` or `matched`."""
    how: str = ""
    """What connects it to the field after it."""
    note: str | None = None
    """Why the trail ends here."""
    sources: list["Provenance"] = dataclasses.field(default_factory=list)

    def origins(self) -> list["Provenance"]:
        return [origin for source in self.sources for origin in source.origins()] or [self]


class _Source(NamedTuple):
    key: SpanKey
    path: FieldPath
    precision: str
    how: str


def trace_field(connection: Connection, target: SpanKey, field: str = "") -> Provenance:
    upstream, path = Upstream(connection, target), parse_path(field)
    output = upstream.output(target)
    if output is not None and _value(output, path) is _UNKNOWN:
        known = ", ".join(show_path(leaf) for leaf, _ in list(leaves(output))[:20] if leaf)
        advice = f"its fields are {known}" if known else "it has no fields"
        raise WhyspanError(f"the output of '{upstream.name(target)}' has no field {field!r}; {advice}")
    return _Tracer(upstream).visit(_Source(target, path, EXACT, ""), 0)


class _Tracer:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._seen: set[tuple[SpanKey, FieldPath]] = set()

    def visit(self, at: _Source, depth: int) -> Provenance:
        key, path = at.key, at.path
        value = _value(self._upstream.output(key), path)
        found = Provenance(
            **key._asdict(),
            name=self._upstream.name(key),
            field=show_path(path),
            value=None if value is _UNKNOWN else show(value),
            precision=at.precision,
            how=at.how,
        )
        if not (node := self._upstream.present(key)):
            found.note = "its span is absent"
        elif (key, path) in self._seen:
            found.note = "followed above"
        elif len(self._seen) >= MAX_STEPS or depth >= MAX_DEPTH:
            found.note = f"not followed: the limits are {MAX_STEPS} fields and {MAX_DEPTH} in a row"
        else:
            self._seen.add((key, path))
            sources, found.note = self._sources(node, path, value)
            for source in dict.fromkeys(sources):
                precision = min(source.precision, at.precision, key=_PRECISION.index)
                found.sources.append(self.visit(source._replace(precision=precision), depth + 1))
        return found

    def _sources(self, node: Node, path: FieldPath, value: Any) -> tuple[list[_Source], str | None]:
        upstream, key = self._upstream, node.span.key
        if upstream.is_read(key):
            writers = upstream.writers(key)
            how = "read from it" if len(writers) == 1 else f"one of {len(writers)} writes that fit the read"
            sources = [_Source(writer, path, EXACT if len(writers) == 1 else MATCHED, how) for writer in writers]
            return sources, None if writers else "its writer is unknown"
        if passed := upstream.passed_on(key, path):
            return [_Source(one.source, there, EXACT, "passed on unchanged") for one, there in passed], None
        inputs = upstream.inputs(key)
        if declared := list(_declared_inputs(node, path)):
            sources = [
                _Source(one.source, there, EXACT, f"declared, through {show_path(wanted)}")
                for wanted in declared
                for one in inputs
                if one.port == wanted[0] and (there := one.source_path(wanted[1:])) is not None
            ]
            bare = [show_path(wanted) for wanted in declared if not any(one.port == wanted[0] for one in inputs)]
            sources += [
                match
                for wanted in declared
                if show_path(wanted) in bare
                for match in self._matches(node, _argument(node, wanted))
            ]
            return sources, f"{', '.join(bare)} came with no link to a source" if bare else None
        if inputs:
            return [self._coarse(node, one, value) for one in inputs], None
        matches = self._matches(node, value)
        return matches, None if matches else "origin"

    def _coarse(self, node: Node, one: Input, value: Any) -> _Source:
        used = _value(self._upstream.output(one.source), one.field)
        narrower = _place_of(value, used) or ()
        what = "the model" if node.step.kind == "model" else f"'{node.span.name}', which declares no fields"
        return _Source(one.source, one.field + narrower, COARSE, f"an input of {what}")

    def _matches(self, node: Node, value: Any) -> list[_Source]:
        """The last span to hold the value: within this one, before it in its trace, or upstream of it."""
        if not _is_distinctive(value):
            return []
        span, above = node.span, self._upstream.slice(node.span.key).depths
        holders = [
            (other.span.end_ns, key, place)
            for key, other in self._upstream.nodes.items()
            if other is not node
            and (
                (node.contains(other) or other.span.end_ns <= span.start_ns)
                if key.trace_id == span.trace_id
                else key in above
            )
            and (place := _place_of(value, self._upstream.output(key))) is not None
        ]
        return [_Source(key, place, MATCHED, "holds the same value") for _, key, place in sorted(holders)[-1:]]


def _value(output: Any, path: FieldPath) -> Any:
    with suppress(KeyError):
        return _UNKNOWN if output is None else field_at(output, path)
    return _UNKNOWN


def _argument(node: Node, path: FieldPath) -> Any:
    with suppress(TypeError, ValueError, RecursionError):
        return _value(json.loads(node.span.attributes.get(names.STEP_INPUT)), path)  # type: ignore[arg-type]
    return _UNKNOWN


def _declared_inputs(node: Node, path: FieldPath) -> Iterator[FieldPath]:
    with suppress(TypeError, ValueError, AttributeError, RecursionError):
        pairs = [tuple(map(parse_path, pair)) for pair in json.loads(node.span.attributes.get(names.STEP_FIELDS, "[]"))]
        for output, source in pairs:
            # A field that is made from one input may be a copy of it, in which case its parts keep their names.
            if source and (rest := beyond(output, path)) is not None:
                yield source + rest if _argument(node, source + rest) is not _UNKNOWN else source
            elif source and beyond(path, output) is not None:
                yield source


def _is_distinctive(value: Any) -> bool:
    """True, 0 and "ok" are everywhere, so finding one again shows nothing."""
    if value is _UNKNOWN or value is None or isinstance(value, bool) or why_lost(value):
        return False
    if isinstance(value, list | dict) and not isinstance(plain(value), str):
        return len(json.dumps(plain(value))) >= 12
    text = str(plain(value))
    return (
        len(text) >= 8
        or (len(text) >= 4 and any(map(str.isdigit, text)))
        or len(re.sub(r"\D", "", text).strip("0")) >= 3
    )


def _place_of(value: Any, output: Any) -> FieldPath | None:
    """The field of `output` that equals the value, else the one whose text holds it as a word."""
    if output is None or output is _UNKNOWN or not _is_distinctive(value):
        return None
    wanted = plain(value)
    if plain(output) == wanted:
        return ()
    if isinstance(wanted, list | dict):
        return None
    parts = [(path, str(plain(leaf))) for path, leaf in leaves(output) if kind_of(leaf) != "lost"]
    word = re.compile(rf"(?<![\w.]){re.escape(str(wanted))}(?!\w|\.\d)")
    equal = (path for path, text in parts if text == str(wanted))
    return next(equal, next((path for path, text in parts if word.search(text)), None))
