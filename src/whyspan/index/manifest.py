"""Which segments an index covers, and the files that it consists of."""

import json
import os
import shutil
import time
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path

from whyspan.contract.plugins import entry_points
from whyspan.graph.tables import MAX_NS
from whyspan.store.checksums import Checked, DamagedFileError, check_seal, stamp_of
from whyspan.store.durable import published
from whyspan.store.segments import GRACE_SECONDS

INDEX_FORMAT = 6
"""Raise it when the same spans give other rows or files. Every store is then indexed again."""
_FILE = "manifest"
_CHECKED = "checked.json"
UNUSED_VERSION_SECONDS = 86_400


@cache
def index_version() -> str:
    """Names the index's directory. Other packages add dialects and prices, so their versions count too."""
    added = [f"{entry.value} {entry.dist and entry.dist.version}" for entry in entry_points(group="whyspan.dialects")]
    return f"{INDEX_FORMAT}-{zlib.crc32(repr([*sorted(added), version('genai-prices')]).encode()):08x}"


@dataclass(slots=True)
class Part:
    """The structure of some traces, or what their content shows, or both: a file for each table, and a finder."""

    nodes: int
    """With its log records. For a part of content alone, those of the traces that were read."""
    files: dict[str, str]
    traces: int = 0
    """Those whose structure it holds."""
    read: int = 0
    """Those whose content it holds."""
    first_ns: int = MAX_NS
    last_ns: int = 0
    """With `first_ns`, it bounds the starts and ends of its nodes, and the times of its log records."""

    @property
    def is_content(self) -> bool:
        """Whether it has content alone."""
        return "nodes" not in self.files and "records" not in self.files


@dataclass(slots=True)
class Manifest:
    directory: Path
    segments: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Each with the first and the last start of its spans."""
    parts: list[Part] = field(default_factory=list)
    retired: dict[str, float] = field(default_factory=dict)
    """Files that no part uses, and since when."""

    @property
    def unread(self) -> int:
        """The number of traces whose content is not worked out yet."""
        return sum(part.traces - part.read for part in self.parts)

    def paths(self, table: str) -> list[str]:
        return [os.path.join(self.directory, part.files[table]) for part in self.parts if table in part.files]

    def file_names(self) -> set[str]:
        """Every file that it needs."""
        return {name for part in self.parts for name in part.files.values()}

    def encode(self) -> bytes:
        saved = {"segments": self.segments, "parts": list(map(asdict, self.parts)), "retired": self.retired}
        content = json.dumps(saved).encode()
        return b"%d\n%s" % (zlib.crc32(content), content)

    @classmethod
    def decode(cls, directory: Path, encoded: bytes) -> "Manifest":
        """A damaged one is empty. Its files are not looked at."""
        with suppress(ValueError, KeyError, TypeError):
            checksum, _, content = encoded.partition(b"\n")
            if int(checksum) == zlib.crc32(content):
                saved = json.loads(content)
                segments = {name: (first, last) for name, (first, last) in saved["segments"].items()}
                return cls(directory, segments, [Part(**part) for part in saved["parts"]], saved["retired"])
        return cls(directory)

    @classmethod
    def load(cls, directory: Path) -> "Manifest":
        """An index that is absent or damaged is an empty one."""
        with suppress(OSError, DamagedFileError):
            manifest = cls.decode(directory, (directory / _FILE).read_bytes())
            checked, names = Checked(directory / _CHECKED), manifest.file_names()
            for path in (os.path.join(directory, name) for name in names):
                checked.require(path, stamp_of(path), check_seal)
            checked.save(names)
            return manifest
        return cls(directory)

    def save(self, grace: float = GRACE_SECONDS) -> None:
        """Publish it, and delete what has been unused for `grace` seconds. Call with the index's lock held."""
        now = time.time()
        used = self.file_names()
        unused = {
            name: self.retired.get(name, now)
            for name in os.listdir(self.directory)
            if name not in used and name not in (_FILE, _CHECKED)
        }
        self.retired = {name: since for name, since in unused.items() if now - since < grace}
        with published(self.directory / _FILE, durable=False) as file:
            file.write(self.encode())
        for name in unused.keys() - self.retired.keys():
            (self.directory / name).unlink(missing_ok=True)
        for other in self.directory.parent.iterdir():
            with suppress(FileNotFoundError):
                if other.is_dir() and other != self.directory and now - other.stat().st_mtime > UNUSED_VERSION_SECONDS:
                    shutil.rmtree(other, ignore_errors=True)
