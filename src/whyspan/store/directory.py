"""Where a store's files are kept. Names are relative, with `/` between folders."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from whyspan.store.durable import PARTIAL_SUFFIX, Draft, published

LOCK_FILE = "maintenance.lock"


class Directory:
    """A directory of this machine. Every method raises OSError when it cannot do its job."""

    is_remote = False
    """Whether `root` is only this machine's cache."""

    def __init__(self, root: Path) -> None:
        self.root = root
        """Where the files can be read, once fetched."""

    def exists(self) -> bool:
        return self.root.is_dir()

    def names(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError, NotADirectoryError):
            return sorted(name for name in os.listdir(self.root / folder) if not name.startswith("."))
        return []

    def has(self, name: str) -> bool:
        return os.path.lexists(self.root / name)

    def touch(self, name: str) -> None:
        """Make a file whose name is all that matters. A crash may lose it."""
        try:
            (self.root / name).touch()
        except FileNotFoundError:
            (self.root / name).parent.mkdir(exist_ok=True)
            (self.root / name).touch()

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()

    def fetch(self, folder: str, names: Iterable[str]) -> None:
        """Make these files readable under `root`, except those that are gone."""

    def discard_copy(self, name: str) -> bool:
        """Whether the file under `root` was only a copy, which is now removed."""
        return False

    def publish(self, name: str) -> AbstractContextManager[Draft]:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return published(path)

    def move(self, name: str, target: str) -> None:
        (self.root / target).parent.mkdir(exist_ok=True)
        os.replace(self.root / name, self.root / target)

    def delete(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)

    def delete_abandoned(self, folder: str, age: float, *, wait: bool = False) -> int:
        """Remove what crashed writers left. With `wait`, a younger file gets `age` seconds to be finished."""
        deleted, deadline = 0, time.monotonic() + age
        for partial in list((self.root / folder).glob(f".*{PARTIAL_SUFFIX}")):
            with suppress(FileNotFoundError):
                while wait and time.time() - partial.stat().st_mtime <= age and time.monotonic() < deadline:
                    time.sleep(0.05)
                if wait or time.time() - partial.stat().st_mtime > age:
                    partial.unlink()
                    deleted += 1
        return deleted

    @contextmanager
    def lock(self, *, wait: bool = True) -> Iterator[None]:
        """Raises TimeoutError if another process holds it and `wait` is false."""
        from filelock import FileLock

        with FileLock(self.root / LOCK_FILE, timeout=-1 if wait else 0):
            yield
