"""Redacts many spans at once. Arrow's RE2 first sifts all their text in one pass, and little is left for the rules."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from whyspan.otlp.span import Event, Link, Resource, Scope, Span
from whyspan.redaction.secrets import RULES, Rule, is_secret_name
from whyspan.redaction.spans import redact_attributes

_SCALARS = frozenset({str, int, float, bool, type(None)})


def _sieve(rule: Rule) -> str:
    """An RE2 pattern that is found wherever the rule would change the text. Common hints get some of their context."""
    hints = "|".join(map(re.escape, rule.hints))
    match rule.hints:
        case ("://",):
            return r"://[^\s/]*@"
        case ("sk-",):
            return r"(?:^|[^a-z0-9]|\\[nrt])sk-"
        case ("akia", "asia"):
            return r"(?-i:A[KS]IA[A-Z0-9]{4})"
        case ("key", "token", *_):
            return rf"""(?:{hints})[a-z]*(?:\\*["'])?[ \t]*[:=]"""
    return hints


_SIEVES = [(f"(?i:{_sieve(rule)})", rule) for rule in RULES]
_ANY_SIEVE = "|".join(dict.fromkeys(pattern for pattern, _ in _SIEVES))


def redact_spans(spans: Sequence[Span]) -> None:
    """Changes the spans in place, in every part that can hold text."""
    events = [event for span in spans for event in span.events]
    holders: list[Span | Event | Link | Resource | Scope] = [*spans, *events]
    holders += [link for span in spans for link in span.links]
    holders += {span.resource for span in spans} | {span.scope for span in spans}
    mappings = [holder.attributes for holder in holders]
    texts = {span.name for span in spans} | {span.status_message for span in spans} | {event.name for event in events}
    nests = _gather(list(chain.from_iterable(map(dict.values, mappings))), texts)
    changed = redact_texts(list(texts))
    secret_keys = set(filter(is_secret_name, set().union(*mappings)))

    def redacted(text: str) -> str:
        return changed.get(text, text)

    if changed:
        for span in spans:
            span.name, span.status_message = redacted(span.name), redacted(span.status_message)
        for event in events:
            event.name = redacted(event.name)
    if changed or secret_keys or nests:
        for holder in holders:
            values = holder.attributes.values()
            if (
                not _SCALARS.issuperset(map(type, values))
                or not secret_keys.isdisjoint(holder.attributes)
                or not changed.keys().isdisjoint(values)
            ):
                holder.attributes = redact_attributes(holder.attributes, redacted)


def redact_texts(texts: Sequence[str]) -> dict[str, str]:
    """What becomes of those that redaction changes."""
    column = pa.array(texts, pa.large_binary())
    positions = _matching(column, _ANY_SIEVE)
    if not positions:
        return {}
    suspects = column.take(positions)
    results = [texts[position] for position in positions]
    for pattern, rule in _SIEVES:
        for found in _matching(suspects, pattern):
            results[found] = rule.apply(results[found])
    return {texts[at]: result for at, result in zip(positions, results, strict=True) if result != texts[at]}


def _matching(column: pa.Array, pattern: str) -> list[int]:
    return list(pc.indices_nonzero(pc.match_substring_regex(column, pattern)).to_pylist())


def _gather(values: Iterable[Any], texts: set[str]) -> bool:
    """Adds every string to `texts`, and tells whether any value is a list or a map."""
    nests = False
    for value in values:
        if isinstance(value, str):
            texts.add(value)
        elif type(value) not in _SCALARS:
            nests = True
            _gather(value.values() if isinstance(value, dict) else value, texts)
    return nests
