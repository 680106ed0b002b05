"""A progress bar on standard error. It appears only on a terminal, and only once the work has taken a while."""

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_SECONDS = 0.5


class ProgressBar:
    def __init__(self, label: str, total: int | None, *, in_bytes: bool = False) -> None:
        self.spans = 0
        self._label, self._total, self._in_bytes = label, total, in_bytes
        self._done = 0
        self._due = float("inf")
        self._bar: Progress | None = None

    def __enter__(self) -> "ProgressBar":
        if sys.stderr and sys.stderr.isatty():
            self._due = time.monotonic() + QUIET_SECONDS
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, size: int) -> None:
        self._done += size
        if time.monotonic() >= self._due:
            self._bar = self._bar or self._start()
            self._bar.update(self._bar.task_ids[0], completed=self._done)

    def _start(self) -> "Progress":
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.TextColumn(self._label),
            progress.BarColumn(),
            progress.DownloadColumn() if self._in_bytes else progress.TaskProgressColumn(),
            progress.TextColumn("{task.fields[work].spans:,} spans"),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        bar.add_task("", total=self._total, work=self)
        bar.start()
        return bar
