"""What really became of a step, which its status alone does not say."""

import re

from whyspan.dialects.content import as_text, mapping
from whyspan.dialects.models import stated
from whyspan.dialects.step import AGENT, CANCELLED, FAILED, MODEL, OK, SUSPENDED, TOOL, Step, count, text
from whyspan.otlp.span import STATUS_ERROR, Span

# Exceptions that frameworks raise to steer a run.
_PAUSE = re.compile(r"(?:[\w.]+\.)?(?:GraphInterrupt|NodeInterrupt|ApprovalRequired|CallDeferred|InterruptException)\b")
_CANCELLATION = re.compile(r"(?:[\w.]+\.)?(?:CancelledError|GeneratorExit)\b")
_JUMP = re.compile(r"(?:[\w.]+\.)?ParentCommand\b")
_STEP_LIMIT = re.compile(
    r"GraphRecursionError|MaxTurnsExceeded|AgentMaxStepsError|LlmCallsLimitExceeded"
    r"|exceed the (request|tool_calls)_limit"
    r"|\b(max(imum)?[ _](number of )?(turns|steps|iterations|handoffs)|(recursion|iteration|step|turn) limit)\b"
    r"(?!['\"]?\s*(must|should|is not))",
    re.I,
)
_TRACEBACK = "Traceback (most recent call last)"
_TYPE_PREFIX = re.compile(r"^[\w.]*(?:Error|Exception)\w*(?:: |\()")
_EXIT = re.compile(r"exit code (-?\d{1,9})\b")
_EXIT_CODES = ("exit_code", "exitCode", "returncode")
_SPOKEN_ERROR = re.compile(r"Error(?::| executing| calling| running) [^\n]*(?:\n[^\n]*){0,3}$")
_MAX_ERROR_RESULT_CHARACTERS = 100_000


def read_error_type(step: Step) -> None:
    """The convention sets `error.type` only on a call that failed, and some instrumentation sets no status with it."""
    span = step.span
    is_undecided = not span.status and step.outcome == OK and step.kind in (MODEL, TOOL, AGENT)
    if is_undecided and (kind := stated(span.attributes.get("error.type"))):
        read_status(step, kind)


def read_status(step: Step, error_type: str = "") -> None:
    span = step.span
    kind, message = _exception(span)
    if error_type:
        kind, message = kind or error_type, message or text(span.attributes.get("error.message")) or ""
    has_failed = span.status == STATUS_ERROR or bool(error_type)
    steering = kind or span.status_message
    if _PAUSE.match(steering):
        step.outcome = SUSPENDED
    elif has_failed and _CANCELLATION.match(steering):
        step.outcome = CANCELLED
    elif has_failed and not _JUMP.match(steering):
        said = span.status_message.partition(_TRACEBACK)[0].strip()
        raised = ": ".join(filter(None, (kind.rpartition(".")[2], message)))
        # The exception says all that the status does, and more, when the status only repeats its message.
        fuller = raised if not said or said == kind or (message and repr(message) in said) else said
        step.outcome, step.error = (
            FAILED,
            fuller or text(span.attributes.get("error.type")) or span.status_message or None,
        )
        step.hit_step_limit = bool(_STEP_LIMIT.search(f"{kind} {(step.error or '')[:200]}"))


def read_returned_error(step: Step) -> None:
    """A tool may return its failure in place of raising it."""
    said = _EXIT.match(step.span.status_message) if step.span.status_message else None
    if exit_code := count(step.span.attributes.get("process.exit.code")) or (said and int(said[1])):
        fail_with_exit(step, exit_code, step.result, step.span.status_message[said.end() if said else 0 :])
    if step.outcome != OK:
        return
    spelt = as_text(step.result)
    if not may_be_an_error(spelt):
        return
    if _SPOKEN_ERROR.match(spelt):
        step.fail(spelt.strip())
    returned = mapping(step.result)
    code = next((returned[key] for key in _EXIT_CODES if key in returned), 0)
    if type(code) is int and code:
        fail_with_exit(step, code, *map(returned.get, ("stderr", "output", "stdout")))
    elif returned.get("isError") is True or returned.get("is_error") is True:
        step.fail(spelt)
    elif returned.get("error") and (len(returned) <= 2 or False in (returned.get("ok"), returned.get("success"))):
        step.fail(as_text(returned["error"]))
    elif returned.get("status") == "error" and (reason := returned.get("error_message") or returned.get("error")):
        step.fail(as_text(reason))


def may_be_an_error(result: str) -> bool:
    """False for most results, and quickly. Only a record or a text that opens with the word can be one."""
    if len(result) > _MAX_ERROR_RESULT_CHARACTERS or not result.lstrip().startswith(("{", "Error")):
        return False
    return "rror" in result or ("ode" in result and any(key in result for key in _EXIT_CODES))


def fail_with_exit(step: Step, code: int, *outputs: object) -> None:
    """A command's last line says most. It is taken from the first of `outputs` that has one."""
    last_lines = (as_text(output).strip(": \r\n\t").rpartition("\n")[2].strip() for output in outputs)
    step.fail(": ".join(filter(None, (f"exit code {code}", next(filter(None, last_lines), None)))))


def error_message(step: Step) -> str:
    """Its error without the exception's type, as a wrapper or a prompt would quote it."""
    return _TYPE_PREFIX.sub("", step.error or "") or step.error or ""


def exception_type(span: Span) -> str:
    return _exception(span)[0] or str(span.attributes.get("error.type") or "")


def _exception(span: Span) -> tuple[str, str]:
    for event in reversed(span.events):
        if event.name == "exception":
            get = event.attributes.get
            return text(get("exception.type")) or "", text(get("exception.message")) or ""
    return "", ""
