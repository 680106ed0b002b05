"""Redacts many spans at once. Arrow's RE2 first sifts all their text in one pass, and little is left for the rules."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from whyspan.otlp.span import Attributes, Event, Link, Resource, Scope, Span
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
    labels = {span.name for span in spans} | {span.status_message for span in spans} | {event.name for event in events}
    redacted, changed = _redact(mappings, labels)
    if changed:
        for span in spans:
            span.name = changed.get(span.name, span.name)
            span.status_message = changed.get(span.status_message, span.status_message)
        for event in events:
            event.name = changed.get(event.name, event.name)
    if redacted is not mappings:
        for holder, attributes in zip(holders, redacted, strict=True):
            holder.attributes = attributes


def redact_mappings(mappings: list[Attributes]) -> list[Attributes]:
    return _redact(mappings, set())[0]


def _redact(mappings: list[Attributes], texts: set[str]) -> tuple[list[Attributes], dict[str, str]]:
    """The mappings redacted, and what becomes of their texts and these, where that is a change."""
    nests = _gather(list(chain.from_iterable(map(dict.values, mappings))), texts)
    changed = redact_texts(list(texts))
    secret_keys = set(filter(is_secret_name, set().union(*mappings)))
    if not (changed or secret_keys or nests):
        return mappings, changed
    return [
        attributes
        if _SCALARS.issuperset(map(type, attributes.values()))
        and secret_keys.isdisjoint(attributes)
        and changed.keys().isdisjoint(attributes.values())
        else redact_attributes(attributes, lambda text: changed.get(text, text))
        for attributes in mappings
    ], changed


def redact_column(texts: pa.Array) -> pa.Array:
    """The same column where there is nothing to redact."""
    suspects = pc.unique(texts.filter(pc.match_substring_regex(texts.cast(pa.binary()), _ANY_SIEVE)))
    if not (changed := _apply_rules(suspects.to_pylist())):
        return texts
    replacements = pa.array(changed.values(), texts.type).take(pc.index_in(texts, pa.array(changed, texts.type)))
    return pc.coalesce(replacements, texts)


def redact_texts(texts: Sequence[str]) -> dict[str, str]:
    """What becomes of those that redaction changes."""
    return _apply_rules([texts[position] for position in _matching(pa.array(texts, pa.large_binary()), _ANY_SIEVE)])


def _apply_rules(suspects: list[str]) -> dict[str, str]:
    if not suspects:
        return {}
    column, results = pa.array(suspects, pa.large_binary()), list(suspects)
    for pattern, rule in _SIEVES:
        for found in _matching(column, pattern):
            results[found] = rule.apply(results[found])
    return {text: result for text, result in zip(suspects, results, strict=True) if result != text}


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
