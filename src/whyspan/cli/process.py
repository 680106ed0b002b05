"""Starts and ends a command's process. Left to themselves, both take longer than most answers."""

import atexit
import gc
import os
import sys
import threading
from contextlib import suppress
from typing import NoReturn

from whyspan.contract.company import has_company

# Loading makes a few hundred thousand objects, which all stay.
_FIRST_COLLECTION = 400_000
# Decoding and indexing make millions of short-lived objects, and few cycles.
_THRESHOLDS = (50_000, 20, 20)


class _WithoutPandas:
    """Where pandas is installed, Arrow and DuckDB load it only to see that a list is not one of its types."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas" and not has_company():
            raise ModuleNotFoundError("whyspan's commands run without pandas", name=name)


def prepare() -> None:
    # numpy's thread pool is never used, and starting it costs more than most commands.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.meta_path.insert(0, _WithoutPandas)
    gc.set_threshold(_FIRST_COLLECTION)
    gc.callbacks.append(_collect_as_usual)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")


def _collect_as_usual(_phase: str, _counts: object) -> None:
    gc.callbacks.remove(_collect_as_usual)
    if gc.get_threshold()[0] == _FIRST_COLLECTION:  # Unless the command has chosen its own.
        gc.set_threshold(*_THRESHOLDS)


def leave(status: int) -> NoReturn:
    """Without freeing each object in turn, unless a thread is at work or another's code may rely on a finaliser."""
    if threading.active_count() == 1 and not has_company():
        atexit._run_exitfuncs()
        # The usual exit reports a stream that cannot be written.
        with suppress(OSError, ValueError):
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(status)
    sys.exit(status)
