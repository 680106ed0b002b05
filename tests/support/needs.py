"""What a test needs beyond Python. Each of these skips with its reason; call them inside the test or a fixture."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(
    os.environ.get("CI_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "whyspan-ci"
)


def shared(relative=""):
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}")
    return path


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name} on PATH")


def cached(relative):
    """Something that a script in .ci/setup.d puts in the cache."""
    if not (CACHE / relative).exists():
        pytest.skip(f"needs {relative}, which .ci/run installs")
    return CACHE / relative
