"""A store's truth: immutable Parquet segments, written by any number of processes without a lock.

A merged segment names the segments that it replaces, so publishing it swaps them all at once. Replaced files stay
for a grace period, for the readers whose snapshot still has them.
"""

import json
import logging
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa

from whyspan.contract.errors import WhyspanError, first_line
from whyspan.otlp.span import Span
from whyspan.store.checksums import Checked, DamagedFileError, sealed_name, stamp_of
from whyspan.store.directory import LOCK_FILE, Directory
from whyspan.store.durable import unique_name
from whyspan.store.receipts import SEGMENTS, Receipts
from whyspan.store.schema import SPANS_FORMAT, to_table
from whyspan.store.segment_file import (
    MERGED_SUFFIX,
    SUFFIX,
    Segment,
    check_segment,
    describe_merged,
    require_known_format,
    write_segment,
)

__all__ = ["GRACE_SECONDS", "Segment", "Store", "written_at"]

logger = logging.getLogger("whyspan")

GRACE_SECONDS = 600.0
_MARKER = "store.json"
_DAMAGED = "damaged"
_LEFT_BY_READERS = {"index", LOCK_FILE}
_NAMES_SHOWN = 3


class Store:
    """A directory of spans, or an `s3://` prefix."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = os.fspath(location)
        if self.location.startswith("s3://"):
            from whyspan.store.bucket import Bucket

            self.files: Directory = Bucket(self.location)
        else:
            self.files = Directory(Path(location).expanduser().absolute())
        self.directory = self.files.root
        """It holds the index. For S3, it is this machine's cache."""
        self.damaged: list[str] = []
        """The files that the last snapshot had to leave out, by their path in the store, and those that are gone."""
        self._receipts = Receipts(self.files)
        self._skipped: set[str] = set()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Turns an OSError into an error for the user."""
        try:
            yield
        except OSError as error:
            raise WhyspanError(f"cannot write to the store at {self.location}: {error.strerror or error}") from error

    def create(self) -> "Store":
        """Make the store unless it is there. Raises OSError if it cannot."""
        if not self._has_marker():
            with self.files.publish(_MARKER) as file:
                file.write(json.dumps({"format": SPANS_FORMAT}).encode())
        return self

    def verify(self) -> "Store":
        """Refuse what is not a store that this version can read. An empty directory is an empty store."""
        if self._has_marker():
            return self
        if self.files.exists() and (SEGMENTS in (found := set(self.files.names(""))) or found <= _LEFT_BY_READERS):
            return self
        advice = "to read a trace file, use --from" if self.directory.is_file() else "name one with --store"
        raise WhyspanError(f"no store at {self.location}; {advice}, or make one with `whyspan import`")

    def append(self, spans: Sequence[Span], *, redact: bool = True) -> None:
        """Returns once the spans are on disk. Redaction changes them in place."""
        if spans:
            if redact:
                from whyspan.redaction.batches import redact_spans  # Slow to load, and a reader needs none.

                redact_spans(spans)
            self.append_rows(to_table(spans))

    def append_rows(self, rows: pa.Table) -> None:
        """Returns once they are on disk, just as they are."""
        if len(rows):
            self.create()
            # Arrow makes many small writes, and each one would be a system call.
            write_segment(buffer := pa.BufferOutputStream(), [rows])
            with self.files.publish(f"{SEGMENTS}/{unique_name()}{SUFFIX}") as file:
                file.write(buffer.getvalue())
                file.name = sealed_name(file.name, file.checksum)
            self._receipts.add([file.name])

    def replace(self, inputs: Sequence[Segment], tables: Iterable[pa.Table], *, lossless: bool) -> None:
        """Publish one segment in place of `inputs`."""
        earlier = {name for segment in inputs for name in segment.replaces}.intersection(self._names())
        lineage = {"inputs": [segment.name for segment in inputs], "earlier": sorted(earlier), "lossless": lossless}
        with self.files.publish(f"{SEGMENTS}/{unique_name()}{MERGED_SUFFIX}") as file:
            write_segment(file, tables, lineage)
            file.name = sealed_name(file.name, file.checksum)
        self._receipts.add([file.name])
        self._receipts.remove(segment.name for segment in inputs)

    def snapshot(self) -> list[Segment]:
        """The sound segments that together hold everything acknowledged so far, oldest first.

        A segment is checked when it is first seen, and again if its file was touched since.
        """
        expected = self._receipts.segments()
        while (segments := self._try_snapshot()) is None:
            pass
        set_aside = self.files.names(_DAMAGED)
        present = {segment.name for segment in segments}
        retired = set(set_aside).union(*(segment.replaces for segment in segments)) - present
        self._receipts.add(present - expected)
        self._receipts.remove(expected & retired)
        damaged = [f"{_DAMAGED}/{name}" for name in set_aside]
        damaged += [f"{SEGMENTS}/{name}" for name in sorted(self._skipped)]
        damaged += self._receipts.missing(expected - present - retired)
        if damaged and damaged != self.damaged:
            more = f" and {len(damaged) - _NAMES_SHOWN} more" if len(damaged) > _NAMES_SHOWN else ""
            shown = ", ".join(damaged[:_NAMES_SHOWN]) + more
            logger.warning("the store at %s is incomplete: it answers without %s", self.location, shown)
        self.damaged = damaged
        return segments

    def recheck(self, segments: Iterable[Segment]) -> bool:
        """Whether all are still sound. It reads every byte, so it also finds decay that left no mark on the file."""
        return None not in [self.load(segment.name) for segment in segments]

    def load(self, name: str, checked: Checked | None = None) -> Segment | None:
        """A segment by its name, even a replaced one. None if it is gone, or damaged and now set aside."""
        with suppress(FileNotFoundError):
            if checked is None:
                self.files.fetch(SEGMENTS, [name])
            with suppress(DamagedFileError):
                return self._describe(name, checked)
            if self.files.discard_copy(f"{SEGMENTS}/{name}"):
                self.files.fetch(SEGMENTS, [name])
            try:
                return self._describe(name, None)
            except DamagedFileError as error:
                self._set_aside(name, str(error))
        return None

    def sweep(self, grace: float = GRACE_SECONDS) -> int:
        """Delete the files that were replaced over `grace` seconds ago, and what crashed writers left."""
        names = set(self._names())
        doomed: set[str] = set()
        expired = [name for name in names if name.endswith(MERGED_SUFFIX) and time.time() - written_at(name) >= grace]
        self.files.fetch(SEGMENTS, expired)
        for segment in filter(None, map(self._peek, expired)):
            # The inputs are the only other copy, so they outlive a merged segment that does not check.
            if (hidden := segment.replaces & names) and self.recheck([segment]):
                doomed |= hidden
        # Oldest first, so that a crash here never removes a file before the ones that it hides.
        for name in sorted(doomed):
            self._receipts.remove([name])
            self.files.delete(f"{SEGMENTS}/{name}")
        return len(doomed) + self.files.delete_abandoned(SEGMENTS, GRACE_SECONDS)

    def _try_snapshot(self) -> list[Segment] | None:
        """None if a listed file went meanwhile, as what took its place may not have been listed."""
        checked = Checked(self.directory / "index" / "checked.json")
        names = self._names()
        merged = [name for name in names if name.endswith(MERGED_SUFFIX)]
        segments: list[Segment] = []
        replaced: set[str] = set()
        for group in (merged, [name for name in names if not name.endswith(MERGED_SUFFIX)]):
            self.files.fetch(SEGMENTS, [name for name in group if name not in replaced])
            for name in reversed(group):
                if name in replaced:
                    continue
                if segment := self.load(name, checked) or (name not in self._skipped and self.load(name)):
                    segments.append(segment)
                    replaced |= segment.replaces
                elif name not in self._names():
                    checked.save(names)
                    return None
                else:
                    self._skipped.add(name)  # Such as a link to nothing.
        checked.save(segment.name for segment in segments)
        return sorted((segment for segment in segments if segment.name not in replaced), key=lambda s: s.name)

    def _describe(self, name: str, checked: Checked | None) -> Segment:
        path = os.path.join(self.directory, SEGMENTS, name)
        stamp = stamp_of(path)
        if checked:
            checked.require(path, stamp, check_segment)
        else:
            check_segment(path)
        return (describe_merged if name.endswith(MERGED_SUFFIX) else Segment)(name, path, int(stamp.partition(":")[0]))

    def _peek(self, name: str) -> Segment | None:
        """A merged segment's lineage, unchecked."""
        path = os.path.join(self.directory, SEGMENTS, name)
        with suppress(FileNotFoundError, DamagedFileError):
            return describe_merged(name, path, os.path.getsize(path))
        return None

    def _set_aside(self, name: str, reason: str) -> None:
        try:
            self._receipts.remove([name])
            self.files.move(f"{SEGMENTS}/{name}", f"{_DAMAGED}/{name}")
            logger.warning("the segment %s is damaged (%s), and was moved to %s/", name, reason, _DAMAGED)
        except FileNotFoundError:
            pass  # Another process moved it.
        except OSError:
            self._skipped.add(name)
            logger.warning("the segment %s is damaged (%s), and is skipped", name, reason)

    def _names(self) -> list[str]:
        return [name for name in self.files.names(SEGMENTS) if name.endswith(SUFFIX) and name not in self._skipped]

    def _has_marker(self) -> bool:
        try:
            version = int(json.loads(self.files.read(_MARKER))["format"])
        except (FileNotFoundError, NotADirectoryError):
            return False
        except (ValueError, KeyError, TypeError) as error:
            raise WhyspanError(f"cannot read {self.location}/{_MARKER}: {first_line(error)}") from error
        require_known_format(version, f"the store at {self.location}")
        return True


def written_at(name: str) -> float:
    """When a file with a `unique_name` was begun."""
    return int(name.partition("-")[0]) / 1e9
