"""The dialects and checks that other packages add."""

import sys
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


def entry_points(group: str) -> list["EntryPoint"]:
    """Of one of whyspan's own groups."""
    return [entry for entry in _installed(tuple(sys.path)) if entry.group == group]


def has_plugins() -> bool:
    return bool(_installed(tuple(sys.path)))


@lru_cache(maxsize=1)
def _installed(_path: tuple[str, ...]) -> list["EntryPoint"]:
    """A search reads a file of every installed package, so one serves all groups."""
    from importlib import metadata  # Slow to load, and the application needs none.

    found = metadata.entry_points()
    return [entry for group in found.groups if group.startswith("whyspan.") for entry in found.select(group=group)]
