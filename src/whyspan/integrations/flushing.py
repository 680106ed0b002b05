"""What a bridge does when its runtime says that the process is about to end."""

from opentelemetry import trace

from whyspan.sdk.safety import guard

FLUSH_MILLIS = 5_000


def flush(provider: trace.TracerProvider | None) -> None:
    with guard:
        if force_flush := getattr(provider or trace.get_tracer_provider(), "force_flush", None):
            force_flush(FLUSH_MILLIS)
