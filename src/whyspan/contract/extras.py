"""A clear error where an optional dependency is absent."""

from collections.abc import Iterator
from contextlib import contextmanager

from whyspan.contract.errors import WhyspanError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Put the extra's imports inside."""
    try:
        yield
    except ImportError as error:
        raise WhyspanError(
            f'{error.name} is not installed; in a clone of whyspan, run: pip install ".[{extra}]"'
        ) from error
