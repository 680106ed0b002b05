"""Whether code that is not whyspan's may run in this process. A command that is alone can cut corners."""

from whyspan.contract.plugins import has_plugins

_expected = False


def expect_company() -> None:
    """Call it before a user's code, or an extra's libraries, are loaded."""
    global _expected
    _expected = True


def has_company() -> bool:
    return _expected or has_plugins()
