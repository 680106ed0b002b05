"""A store in S3. An object appears whole or not at all, so nothing needs a rename.

DuckDB reads local copies of the segments, which never change and so never go stale.
"""

import atexit
import hashlib
import os
import random
import shutil
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from pyarrow import fs

from whyspan.contract.errors import WhyspanError
from whyspan.contract.settings import setting
from whyspan.store.directory import Directory
from whyspan.store.durable import Draft, published, unique_name

LEASE_SECONDS = 60.0
_LEASES = "leases"
_TRANSFERS_AT_ONCE = 8
_BLOCK_BYTES = 1 << 20


class _LateShutdown:
    """Arrow shuts S3 down in `atexit`, which may be before a TracerProvider flushes there. Modules go later."""

    def __init__(self) -> None:
        self._shut_down = fs.ensure_s3_finalized
        atexit.unregister(self._shut_down)

    def __del__(self) -> None:
        self._shut_down()


_LATE_SHUTDOWN = _LateShutdown()


class Bucket(Directory):
    is_remote = True

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if not parts.netloc or "@" in parts.netloc or ":" in parts.netloc or parts.query or parts.fragment:
            # The URL is not repeated, as it may hold a key.
            raise WhyspanError("an S3 store is s3://BUCKET/PREFIX; keys, region and endpoint come from AWS_* variables")
        self._name = parts.netloc
        self._prefix = str(PurePosixPath(parts.netloc + parts.path))
        self._endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "whyspan"
        identity = hashlib.sha256(f"{self._endpoint} {self._prefix}".encode()).hexdigest()[:16]
        super().__init__(Path(setting("cache", home)).expanduser().absolute() / f"{self._name}-{identity}")

    @property
    def _s3(self) -> fs.FileSystem:
        variables = tuple(sorted(item for item in os.environ.items() if item[0].startswith("AWS_")))
        return _client(self._name, self._endpoint, variables, os.getpid())

    def exists(self) -> bool:
        return bool(self._s3.get_file_info(self._prefix).type == fs.FileType.Directory)

    def names(self, folder: str) -> list[str]:
        # Copies are listed first, so that one which another process fetches meanwhile is not taken for a leftover.
        copies = super().names(folder) if folder else []
        names = sorted(entry.base_name for entry in self._entries(folder) if entry.is_file or not folder)
        for name in set(copies).difference(names):
            self.discard_copy(f"{folder}/{name}")
        return names

    def has(self, name: str) -> bool:
        return bool(self._s3.get_file_info(self._key(name)).is_file)

    def touch(self, name: str) -> None:
        with self.publish(name) as file:
            file.write(b"\n")

    def read(self, name: str) -> bytes:
        with self._s3.open_input_stream(self._key(name), compression=None) as source:
            return bytes(source.read())

    def fetch(self, folder: str, names: Iterable[str]) -> None:
        if absent := set(names).difference(super().names(folder)):
            self._make_cache(folder)
            self.download({f"{folder}/{name}": self.root / folder / name for name in absent})

    def download(self, targets: Mapping[str, Path]) -> None:
        """Copy these objects to their paths, except those that are gone."""
        with ThreadPoolExecutor(_TRANSFERS_AT_ONCE) as pool:
            list(pool.map(self._download, targets, targets.values()))

    def upload(self, sources: Mapping[str, Path]) -> None:
        with ThreadPoolExecutor(_TRANSFERS_AT_ONCE) as pool:
            list(pool.map(self._upload, sources, sources.values()))

    def times(self, folder: str) -> dict[str, float]:
        """When each file was written, by the server's clock."""
        return {entry.base_name: entry.mtime_ns / 1e9 for entry in self._entries(folder) if entry.is_file}

    def discard_copy(self, name: str) -> bool:
        super().delete(name)
        return True

    @contextmanager
    def publish(self, name: str) -> Iterator[Draft]:
        # Arrow completes an upload when its stream closes, even after an error, so only a finished file is sent.
        with tempfile.SpooledTemporaryFile(16 * _BLOCK_BYTES) as file:
            yield (draft := Draft(file, PurePosixPath(name).name))  # type: ignore[arg-type]
            file.seek(0)
            key = self._key(str(PurePosixPath(name).with_name(draft.name)))
            with self._s3.open_output_stream(key, compression=None) as sink:
                shutil.copyfileobj(file, sink, _BLOCK_BYTES)

    def move(self, name: str, target: str) -> None:
        self._s3.copy_file(self._key(name), self._key(target))
        self.delete(name)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._s3.delete_file(self._key(name))
        self.discard_copy(name)

    @contextmanager
    def lock(self, *, wait: bool = True, folder: str = _LEASES) -> Iterator[None]:
        """Each contender writes a lease in `folder` and then lists them, so at most one finds itself alone."""
        lease = f"{folder}/{unique_name()}"
        while not self._acquire(lease):
            if not wait:
                raise TimeoutError("another process is maintaining the store")
            time.sleep(random.uniform(0.2, 2))
        released = threading.Event()
        renewer = threading.Thread(target=self._renew, args=(lease, released), name="whyspan-lease", daemon=True)
        renewer.start()
        try:
            yield
        finally:
            released.set()
            renewer.join()
            self.delete(lease)

    def _acquire(self, lease: str) -> bool:
        self.touch(lease)
        # Ages are by the server's clock: the newest lease was written just now.
        folder = lease.rpartition("/")[0]
        written = {f"{folder}/{name}": when for name, when in self.times(folder).items()}
        expired = [name for name, when in written.items() if max(written.values()) - when > LEASE_SECONDS]
        for name in expired:
            self.delete(name)
        if rivals := written.keys() - {lease, *expired}:
            self.delete(lease)
        return not rivals

    def _renew(self, lease: str, released: threading.Event) -> None:
        while not released.wait(LEASE_SECONDS / 4):
            with suppress(OSError):
                self.touch(lease)

    def _download(self, name: str, path: Path) -> None:
        with (
            suppress(FileNotFoundError),
            self._s3.open_input_stream(self._key(name), compression=None) as source,
            published(path, durable=False) as file,
        ):
            while block := source.read(8 * _BLOCK_BYTES):
                file.write(block)

    def _upload(self, name: str, path: Path) -> None:
        with path.open("rb") as source, self.publish(name) as file:
            while block := source.read(_BLOCK_BYTES):
                file.write(block)

    def _make_cache(self, folder: str) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.root / folder).mkdir(exist_ok=True)

    def _entries(self, folder: str) -> list[fs.FileInfo]:
        entries = self._s3.get_file_info(fs.FileSelector(self._key(folder), allow_not_found=True))
        return [entry for entry in entries if not entry.base_name.startswith(".")]

    def _key(self, name: str) -> str:
        return f"{self._prefix}/{name}".rstrip("/")


@lru_cache(maxsize=8)
def _client(bucket: str, endpoint: str | None, variables: tuple[tuple[str, str], ...], process: int) -> fs.FileSystem:
    """One for each set of AWS_* variables, and not shared with a forked child."""
    settings = dict(variables)
    region = settings.get("AWS_REGION") or settings.get("AWS_DEFAULT_REGION")
    return fs.S3FileSystem(
        access_key=settings.get("AWS_ACCESS_KEY_ID"),
        secret_key=settings.get("AWS_SECRET_ACCESS_KEY"),
        session_token=settings.get("AWS_SESSION_TOKEN"),
        region=region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket)),
        endpoint_override=endpoint,
        background_writes=False,
        connect_timeout=5,
        request_timeout=30,
    )
