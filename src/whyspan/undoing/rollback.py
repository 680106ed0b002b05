"""Plans a rollback, and applies it."""

import inspect
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

from whyspan.contract import names
from whyspan.contract.errors import WhyspanError, first_line
from whyspan.contract.loadable import Load
from whyspan.contract.settings import store_location
from whyspan.otlp.span import Span, SpanKey
from whyspan.otlp.values import clean_text
from whyspan.query.connect import Location, Source, open_snapshot
from whyspan.query.targets import find_target
from whyspan.replaying.loading import LoadedCode, call
from whyspan.replaying.marks import annotate
from whyspan.replaying.records import read_function, read_ports, read_result
from whyspan.replaying.values import why_lost
from whyspan.store.segments import Store
from whyspan.undoing.plan import FAILED, IN_DOUBT, PENDING, SKIPPED, UNDONE, Rollback, Undo, plan_rollback

_DUE = (PENDING, FAILED)


def rollback(
    id: str,
    store: Location | None = None,
    *,
    apply: bool = False,
    load: Load = (),
    skip: Sequence[str] = (),
    **options: Unpack[Source],
) -> Rollback:
    """List the side effects downstream of the step `id`, last first. Nothing is undone without `apply`.

    With `apply`, their compensations are run, from the modules, files or functions in `load`.
    `skip` has the span ids of steps to pass over. `store` and `options` are as for `connect`.

    >>> for step in whyspan.rollback("c25199ca849198af").steps:
    ...     print(step.name, step.status)
    """
    if not apply:
        return _plan(id, store, skip, options)[0]
    if options.get("files"):
        raise WhyspanError("a rollback is recorded in a store, so it cannot be applied to a file; import it first")
    loaded_code, opened = LoadedCode(load), Store(store_location(store)).verify()
    # The plan is read under the lock, so that two processes cannot both find a step pending.
    with opened.files.lock():
        plan, spans = _plan(id, store, skip, options)
        opened.snapshot()
        if opened.damaged:
            raise WhyspanError("a damaged or missing segment may say that a step was undone already")
        # All are prepared first: a missing module must not come to light halfway.
        calls = {step.key: _prepare(spans[step.key], loaded_code) for step in plan.steps if step.status in _DUE}
        plan.applied = True
        for step in plan.steps:
            if step.status == IN_DOUBT or (step.key in calls and not _undo(opened, step, calls[step.key])):
                plan.stopped_at = step.span_id
                break
    return plan


def _plan(
    id: str, store: Location | None, skip: Sequence[str], options: Source
) -> tuple[Rollback, dict[SpanKey, Span]]:
    with open_snapshot(store, options, findings=False).connection as connection:
        plan, nodes = plan_rollback(connection, find_target(connection, id))
    for prefix in [skip] if isinstance(skip, str) else skip:
        matches = [step for step in plan.steps if step.span_id.startswith(prefix.strip().lower())]
        if len(matches) != 1:
            raise WhyspanError(f"cannot skip {prefix!r}: {len(matches) or 'no'} steps of the plan have that id")
        matches[0].status = UNDONE if matches[0].status == UNDONE else SKIPPED
    return plan, {step.key: nodes[step.key].span for step in plan.steps}


def _prepare(span: Span, loaded_code: LoadedCode) -> Callable[[], Any]:
    """The loaded code says which function undoes this one. The record gives only the values."""
    try:
        declared = loaded_code.find(read_function(span.attributes))
        if declared.undo is None:
            raise WhyspanError(f"the loaded {declared.name} has no undo function")
        recorded = read_ports(span.attributes) | {"result": read_result(span.attributes)}
        parameters = inspect.signature(declared.undo).parameters.values()
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        wanted = {name: value for name, value in recorded.items() if takes_all or name in (p.name for p in parameters)}
        for name, value in wanted.items():
            if reason := why_lost(value):
                raise WhyspanError(f"its undo function needs {name}, which was {reason}")
        arguments = loaded_code.decoder(declared).decode(list(wanted.values()))
        bound = inspect.signature(declared.undo).bind(**dict(zip(wanted, arguments, strict=True)))
    except (WhyspanError, TypeError, ValueError) as error:
        raise WhyspanError(
            f"nothing was undone, since '{span.name}' ({span.span_id}) cannot be undone: {error}"
        ) from error
    return partial(call, declared.undo, bound.args, bound.kwargs)


def _undo(store: Store, step: Undo, compensate: Callable[[], Any]) -> bool:
    def record(state: str, began: int | None = None, **more: str) -> None:
        attributes = {names.COMPENSATION_STATE: state, names.FUNCTION_NAME: step.compensation, **more}
        annotate(store, step.key, f"undo {step.name}", attributes, began)

    # First on disk: if this process dies now, the step is in doubt, and is not undone a second time.
    record(names.COMPENSATION_STATE_STARTED)
    began = time.time_ns()
    try:
        compensate()
    except Exception as error:
        step.status, step.error = FAILED, clean_text(f"{type(error).__name__}: {first_line(error)}")
        record(names.COMPENSATION_STATE_FAILED, began, **{names.COMPENSATION_ERROR: step.error})
        return False
    step.status, step.error = UNDONE, None
    record(names.COMPENSATION_STATE_DONE, began)
    return True
