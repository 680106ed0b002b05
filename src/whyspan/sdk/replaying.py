"""The context in which a decision is run again: nothing is recorded, and known side effects are refused."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import context, trace

from whyspan.sdk.context import attached, inside

_REPLAY_KEY = context.create_key("whyspan.replay")


class SideEffectInReplay(BaseException):
    """Not an Exception, so that the decision's own handlers cannot take it for an outcome."""


@contextmanager
def replaying() -> Iterator[None]:
    # The parent that is not sampled silences the application's own tracers too.
    unsampled = trace.NonRecordingSpan(trace.SpanContext(1, 1, is_remote=False))
    with attached(context.set_value(_REPLAY_KEY, True, inside(unsampled, None, _SILENT))):
        yield


def refuse_in_replay(action: str) -> None:
    if context.get_value(_REPLAY_KEY):
        raise SideEffectInReplay(action)


_SILENT = trace.NoOpTracerProvider()
