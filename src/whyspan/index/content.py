"""Works out what the content of indexed traces shows, and adds that to the index for later readers."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
from filelock import FileLock

from whyspan.index.changes import attach_rosters, segments_holding
from whyspan.index.manifest import Manifest, Part
from whyspan.index.parts import PartWriter
from whyspan.index.progress import ProgressBar
from whyspan.index.reading import plan_visits
from whyspan.index.tiers import add_content
from whyspan.store.database import Connection, create_list, open_frugal_database
from whyspan.store.segments import Segment

# For more traces than these, it is better to wait for a process that is at them than to do its work again.
_MANY_TRACES = 200


class ContentReader:
    """For one snapshot. What it reads of a part holds for as long as that part is in the index."""

    def __init__(self, manifest: Manifest, segments: Sequence[Segment]) -> None:
        self._manifest, self._segments = manifest, segments
        # What the index could not take lasts as long as the snapshot.
        self._scratch = Path(tempfile.mkdtemp(prefix="whyspan-"))
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)

    def read(self, holder: Part, trace_ids: Collection[str], progress: ProgressBar) -> list[Part]:
        """Parts with the content of just these traces, whose structure is in `holder`."""
        with ExitStack() as claim:
            if len(trace_ids) > _MANY_TRACES:
                with suppress(OSError):
                    claim.enter_context(self.claim(holder))
            if (parts := self._copy(holder, trace_ids)) is not None:
                progress.advance(len(trace_ids))
                return parts
            return self.keep(holder, trace_ids, self.derive(holder, trace_ids, progress))

    def claim(self, holder: Part, *, wait: bool = True) -> AbstractContextManager[object]:
        """Only to save work. Without `wait`, it raises TimeoutError where another process is at the part."""
        return FileLock(self._manifest.directory / f"{Path(holder.files['nodes']).name}.lock", -1 if wait else 0)

    def derive(self, holder: Part, trace_ids: Collection[str], progress: ProgressBar) -> list[Part]:
        own = Manifest(self._manifest.directory)
        with self._writing(own, trace_ids) as (connection, writer):
            attach_rosters(connection, replace(own, parts=[holder]))
            visits = plan_visits(connection, segments_holding(connection, self._manifest, self._segments))
            add_content(visits, writer, progress)
        return own.parts

    def keep(self, holder: Part, trace_ids: Collection[str], parts: list[Part]) -> list[Part]:
        """Moves them into the index. If it has changed in these traces or cannot be written, it returns `parts`."""
        directory = self._manifest.directory
        with suppress(OSError, duckdb.IOException), FileLock(directory.with_suffix(".lock")):
            current = Manifest.load(directory)
            if holder in current.parts and not self._read_since(current, trace_ids):
                kept = [
                    replace(part, files={table: _copied(path, directory) for table, path in part.files.items()})
                    for part in parts
                ]
                current.parts += kept
                with open_frugal_database() as connection:
                    PartWriter(connection, current, directory).merge_small_parts()
                current.save()
                for path in (path for part in parts for path in part.files.values()):
                    os.remove(path)
                return kept
        return parts

    def _copy(self, holder: Part, trace_ids: Collection[str]) -> list[Part] | None:
        """From the index, if another process has read them all since the snapshot."""
        current = Manifest.load(self._manifest.directory)
        found = self._read_since(current, trace_ids) if holder in current.parts else []
        if sum(count for _, count in found) < len(trace_ids):
            return None
        with self._writing(own := Manifest(current.directory), trace_ids) as (_, writer):
            writer.copy_stale_traces([part for part, _ in found])
        return own.parts

    def _read_since(self, current: Manifest, trace_ids: Collection[str]) -> list[tuple[Part, int]]:
        """The new parts that have the content of any of these traces, and of how many."""
        wanted, found = set(trace_ids), []
        for part in current.parts:
            if part.read and part not in self._manifest.parts:
                with pq.ParquetFile(current.directory / part.files["read"]) as file:
                    found.append((part, len(wanted.intersection(file.read(["trace_id"])[0].to_pylist()))))
        return [(part, count) for part, count in found if count]

    @contextmanager
    def _writing(self, own: Manifest, trace_ids: Collection[str]) -> Iterator[tuple[Connection, PartWriter]]:
        with open_frugal_database() as connection:
            create_list(connection, "stale", "trace_id", list(trace_ids))
            yield connection, PartWriter(connection, own, self._scratch)


def _copied(path: str, directory: Path) -> str:
    return os.path.basename(shutil.copy(path, directory))
