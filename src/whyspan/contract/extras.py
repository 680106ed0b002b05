"""A clear error where an optional dependency, or the whole analyzer, is absent."""

from collections.abc import Iterator
from contextlib import contextmanager

from whyspan.contract.company import expect_company
from whyspan.contract.distributions import IS_LIGHT
from whyspan.contract.errors import WhyspanError


class NotInstalledError(WhyspanError, ImportError):
    """An ImportError too, so that the usual test for an optional part works."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Put the extra's imports inside."""
    expect_company()
    try:
        yield
    except NotInstalledError:
        raise
    except ImportError as error:
        raise _advice(f"{error.name} is not installed", f"{'./sdk' if IS_LIGHT else '.'}[{extra}]") from error


def analyzer_absent(module: str) -> NotInstalledError:
    """Raised by each module that whyspan-sdk leaves out."""
    return _advice(f"{module} is not in whyspan-sdk but in the full whyspan (Python 3.11 or later)", ".")


def _advice(cause: str, target: str) -> NotInstalledError:
    return NotInstalledError(f'{cause}; in a clone of whyspan, run: pip install "{target}"')
