"""What the version of a shared resource can mean."""

import re

ABSENT = "absent"
"""The version of a resource that is not there."""

_COUNTER = re.compile(r"v?([0-9]{1,15})")
_HASH = re.compile(r"(?i:sha-?[0-9]+|md5|blake[0-9a-z]+|xxh[0-9]*)[:=-].+|[0-9a-fA-F]{16,}")


def as_counter(version: str | None) -> int | None:
    return int(found[1]) if version and (found := _COUNTER.fullmatch(version)) else None


def names_content(version: str | None) -> bool:
    """Such a version comes back whenever the content does, so it may have been there before any given write."""
    return version == ABSENT or bool(version and _HASH.fullmatch(version))
