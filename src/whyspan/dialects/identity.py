"""Whose work a span is, and which version of the code and the prompt did it, under the names that each tool uses."""

import re
from contextlib import suppress
from functools import lru_cache

import orjson

from whyspan.contract.lifecycle import identifier
from whyspan.dialects.content import mapping
from whyspan.dialects.step import Step
from whyspan.otlp.span import Attributes, Resource

_LANGSMITH = "langsmith.metadata."
_LANGFUSE = ("langfuse.observation.metadata.langfuse_", "langfuse.trace.metadata.langfuse_")
_TRACELOOP = "traceloop.association.properties."
_VERCEL = "ai.telemetry.metadata."
# A step's field, and its attributes. The first that is set counts.
_DEFINED = {
    "session_id": (
        *("session.id", "gen_ai.session.id", "langfuse.session.id", "mlflow.trace.session", "scope.agentic.session"),
        *(f"{_LANGSMITH}session_id", f"{_LANGSMITH}thread_id", f"{_LANGSMITH}conversation_id"),
        *(f"{_VERCEL}sessionId", f"{_TRACELOOP}session_id", "spring.ai.chat.client.conversation.id"),
        *(f"{prefix}session_id" for prefix in _LANGFUSE),
    ),
    "user_id": (
        *("user.id", "enduser.id", "enduser.pseudo.id", "gen_ai.user.id", "langfuse.user.id", "mlflow.trace.user"),
        *(f"{_LANGSMITH}user_id", f"{_VERCEL}userId", f"{_TRACELOOP}user_id", "gen_ai.request.user", "llm.user"),
        *(f"{prefix}user_id" for prefix in _LANGFUSE),
    ),
    "release": (
        *("langfuse.release", "sentry.release", "service.version", f"{_LANGSMITH}revision_id"),
        *("vcs.ref.head.revision", "mlflow.source.git.commit", "scope.git.commit.hash"),
    ),
    "prompt_name": (
        *("gen_ai.prompt.name", "langfuse.observation.prompt.name", "langfuse.prompt.name", "traceloop.prompt.key"),
        f"{_LANGSMITH}lc_hub_repo",
    ),
    "prompt_version": (
        *("gen_ai.prompt.version", "langfuse.observation.prompt.version", "langfuse.prompt.version"),
        *("llm.prompt_template.version", "traceloop.prompt.version", f"{_LANGSMITH}lc_hub_commit_hash"),
    ),
}
# The keys of an application's own metadata, which count only where nothing else is set.
_KEYS = {
    "session_id": ("session_id", "sessionId", "thread_id", "conversation_id"),
    "user_id": ("user_id", "userId"),
    "release": ("release",),
    "prompt_name": ("prompt_name", "promptName"),
    "prompt_version": ("prompt_version", "promptVersion"),
}
_WHOLE = "metadata"  # OpenInference and MLflow keep it in one attribute, as JSON.
_PREFIXES = (_LANGSMITH, _TRACELOOP, _VERCEL, "langfuse.trace.metadata.", "langfuse.observation.metadata.", "metadata.")
NAMES = {
    field: tuple(dict.fromkeys((*names, *(prefix + key for prefix in _PREFIXES for key in _KEYS[field]))))
    for field, names in _DEFINED.items()
}
_PLACES = {name: (place, field) for field, names in NAMES.items() for place, name in enumerate(names)}
_ANY = frozenset((*_PLACES, _WHOLE))
_WANTED = re.compile("|".join(key for keys in _KEYS.values() for key in keys))


def read(step: Step) -> None:
    if held := _ANY.intersection(step.span.attributes):
        for field, value in _stated(step.span.attributes, held, step).items():
            setattr(step, field, value)


def inherit(step: Step, above: Step | None) -> None:
    """What a span does not state is its parent's. Where a process begins, that process's resource comes first."""
    if above is None or above.span.resource is not step.span.resource:
        before = _of_resource(above.span.resource) if above else {}
        for field, value in _of_resource(step.span.resource).items():
            # What an ancestor itself states outranks any resource.
            if getattr(step, field) is None and getattr(above, field, None) in (None, before.get(field)):
                setattr(step, field, value)
    if above is not None:
        step.user_id = step.user_id or above.user_id
        step.release = step.release or above.release
        if step.prompt_name is None or above.prompt_name in (None, step.prompt_name):
            step.prompt_name = step.prompt_name or above.prompt_name
            step.prompt_version = step.prompt_version or above.prompt_version


@lru_cache(maxsize=64)
def _of_resource(resource: Resource) -> dict[str, str]:
    return _stated(resource.attributes, _ANY.intersection(resource.attributes))


@lru_cache(maxsize=256)
def _ranked(names: frozenset[str]) -> list[tuple[str, str, bool]]:
    """Each name, its field, and whether it is a defined one."""
    places = sorted((_PLACES[name], name) for name in names if name in _PLACES)
    return [(name, field, place < len(_DEFINED[field])) for (place, field), name in places]


def _stated(attributes: Attributes, held: frozenset[str], step: Step | None = None) -> dict[str, str]:
    """Metadata does not replace what a dialect has put in `step`."""
    found: dict[str, str] = {}
    for name, field, is_defined in _ranked(held):
        counts = field not in found and (is_defined or not getattr(step, field, None))
        if counts and (value := _value(attributes[name])):
            found[field] = value
    whole = attributes.get(_WHOLE)
    if isinstance(whole, dict) or (isinstance(whole, str) and _WANTED.search(whole)):
        metadata = mapping(whole)
        for field, keys in _KEYS.items():
            for key in keys:
                counts = key in metadata and field not in found and not getattr(step, field, None)
                if counts and (value := _value(metadata[key])):
                    found[field] = value
    return found


def _value(value: object) -> str | None:
    if isinstance(value, str) and value[:1] == '"':  # MLflow writes every attribute as JSON.
        with suppress(orjson.JSONDecodeError):
            value = orjson.loads(value)
    return str(value) if isinstance(value, float) else identifier(value)
