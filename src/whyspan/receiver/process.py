"""The server as a process: it runs until a signal, and then exits cleanly."""

import asyncio
import atexit
import ctypes
import gc
import os
import platform
import signal
import sys
import time
from collections.abc import Callable

from whyspan.receiver.limits import MIB
from whyspan.receiver.serving import Running, Settings, serving

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_BACKGROUND_SECONDS = 3.0
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def serve(settings: Settings, on_ready: Callable[[Running], None]) -> None:
    # gRPC's own log has a line for each failed handshake.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    running = asyncio.run(_until_signal(settings, on_ready))
    deadline = time.monotonic() + _BACKGROUND_SECONDS
    for thread in running.threads:
        if thread.is_alive():
            thread.join(max(0.0, deadline - time.monotonic()))
    if any(thread.is_alive() for thread in running.threads):
        # The store survives a stop at any point. The interpreter's shutdown does not survive a thread in DuckDB.
        atexit._run_exitfuncs()
        sys.stdout.flush()
        os._exit(0)


async def _until_signal(settings: Settings, on_ready: Callable[[Running], None]) -> Running:
    stopping, loop = asyncio.Event(), asyncio.get_running_loop()

    def stop(*_: object) -> None:
        loop.call_soon_threadsafe(stopping.set)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A second Ctrl-C does not wait.

    async with serving(settings) as running:
        for number in _STOP_SIGNALS:
            try:
                loop.add_signal_handler(number, stop)
            except NotImplementedError:  # Windows
                signal.signal(number, stop)
        tune_for_ingest()
        on_ready(running)
        await stopping.wait()
    return running


def _keep_large_buffers() -> None:
    """glibc would return each request's buffers to the system, and then fault them in again page by page."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * MIB)
        mallopt(_M_TRIM_THRESHOLD, 64 * MIB)


def tune_for_ingest() -> None:
    """Call it once all is loaded."""
    _keep_large_buffers()
    # The writer gives up the GIL at each write, and the indexer would keep it for 5 ms each time.
    sys.setswitchinterval(0.001)
    # Decoding makes many objects and few cycles.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
