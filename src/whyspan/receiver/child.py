"""A process that works for the receiver, and takes neither its interpreter lock nor its memory."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from whyspan.query.console_worker import yield_to_others


class Child:
    def __init__(self) -> None:
        # A killed process cannot remove what it spilled to disk.
        self._scratch = tempfile.TemporaryDirectory(prefix="whyspan-", ignore_cleanup_errors=True)
        self.directory = Path(self._scratch.name)

    def start(self, module: str, *arguments: str) -> "Child":
        """The module gets `directory` as its first argument, and must call `serve_the_receiver`."""
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(self.directory), *arguments],
            stdin=subprocess.PIPE,  # It closes if the receiver is killed, and the child then exits.
            stdout=subprocess.DEVNULL,
            env=os.environ | {"TMPDIR": str(self.directory), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is the server's to handle.
        )
        return self

    def close(self) -> None:
        self.process.kill()
        with self.process:  # Closes its pipe, and waits for it.
            pass
        self._scratch.cleanup()


def serve_the_receiver(directory: Path) -> None:
    """In the child: it yields the processor to the receiver, and exits with it."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        shutil.rmtree(directory, ignore_errors=True)
        os._exit(1)

    yield_to_others()
    threading.Thread(target=watch, daemon=True).start()
