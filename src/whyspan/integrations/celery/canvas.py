"""Chains, callbacks and chords: which tasks' results a task was given."""

from collections.abc import Iterator, Mapping
from typing import Any

from opentelemetry.trace import SpanContext

from whyspan.sdk.safety import log
from whyspan.sdk.ticket import from_traceparent, to_traceparent

AFTER_HEADER = "whyspan_after"
"""The run span whose result a chain or a callback passes on, as a `traceparent` value."""
CHORD_HEADER = "whyspan_chord"
"""The id of the group that a chord's body waited for."""
_ONE_DAY = 86_400


def successors(request: Any) -> list[Any]:
    """Ask before the task runs: some releases take the next task off the chain before they publish it."""
    return [*(request.chain or ())[-1:], *(request.callbacks or ())]


def continuation(task: Any, later: list[Any], span: SpanContext, task_id: str, name: str) -> dict[str, str] | None:
    """Headers for a message that passes the running task's result on; None for any other."""
    request = task.request

    def is_published(signature: Mapping[str, Any]) -> bool:
        promised = (signature.get("options") or {}).get("task_id")
        return bool(promised == task_id if promised else signature.get("task") == name)

    if request.chord and any(map(is_published, _first_tasks(request.chord))):
        return {CHORD_HEADER: request.group} if _is_redis(task.backend) else {AFTER_HEADER: to_traceparent(span) or ""}
    for following in later:
        for signature in filter(is_published, _first_tasks(following)):
            return None if signature.get("immutable") else {AFTER_HEADER: to_traceparent(span) or ""}
    return None


def _first_tasks(signature: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """The tasks that are published when a signature is applied."""
    kind, parts = signature.get("subtask_type"), signature.get("kwargs") or {}
    if kind not in ("chain", "group", "chord"):
        yield signature
        return
    members = parts.get("header" if kind == "chord" else "tasks") or ()
    members = [members] if isinstance(members, Mapping) else list(members)
    for member in members[:1] if kind == "chain" else members:
        yield from _first_tasks(member)


def join_chord(task: Any, span: SpanContext) -> None:
    """Only the last member to finish publishes the body, so each leaves its span beside the chord's own keys."""
    request, backend = task.request, task.backend
    if not (request.chord and request.group and span.is_valid and _is_redis(backend)):
        return
    try:
        key = _key(backend, request.group)
        with backend.client.pipeline(transaction=False) as pipeline:
            pipeline.hset(key, request.id, f"{to_traceparent(span)} {request.group_index}")
            pipeline.expire(key, backend.expires or _ONE_DAY).execute()
    except Exception as error:  # Celery deals with its own backend's trouble.
        log.warn("celery", f"a chord will lack the link to one of its members: {type(error).__name__}")


def inputs(task: Any, headers: Mapping[str, Any]) -> list[tuple[str, SpanContext | None]]:
    """(port, run span) for each task whose result this one was given."""
    if after := headers.get(AFTER_HEADER):
        return [("previous", from_traceparent(str(after)))]
    if not (group := headers.get(CHORD_HEADER)):
        return []
    try:
        members = task.backend.client.hvals(_key(task.backend, group))
        pairs = [(member.decode() if isinstance(member, bytes) else member).split() for member in members]
        return [(f"chord[{index}]", from_traceparent(span)) for span, index in pairs]
    except Exception as error:
        log.warn("celery", f"a chord lacks the links to its members: {type(error).__name__}")
        return []


def _is_redis(backend: Any) -> bool:
    return hasattr(backend, "redis") and hasattr(backend, "get_key_for_group")


def _key(backend: Any, group: str) -> Any:
    return backend.get_key_for_group(group, ".whyspan")
