"""The machines of an S3 store take turns at indexing, and each adopts what the others have published.

Any whole index is a sound place to go on from, however old. So the lease and the choice of index only save work.
"""

import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from whyspan.index.manifest import UNUSED_VERSION_SECONDS, Manifest, index_version
from whyspan.index.purging import has_purged, last_purge
from whyspan.store.checksums import DamagedFileError, check_seal
from whyspan.store.segments import GRACE_SECONDS, Segment, Store

if TYPE_CHECKING:
    from whyspan.store.bucket import Bucket

# It holds VERSION.NAME for each file of each version's index.
FOLDER = "shared-index"
# Not with the leases for maintenance, where every release takes any file for a rival.
LEASES = "index-leases"
CONTENT_LEASES = "content-leases"


def adopt_shared_index(store: Store, directory: Path) -> None:
    """Go on from the published index, unless it is behind this one, or not whole. Call with the index's lock held."""
    if not store.files.is_remote:
        return
    bucket = cast("Bucket", store.files)
    with suppress(OSError, DamagedFileError):
        shared, local = _read(bucket, directory, last_purge(store)), Manifest.load(directory)
        if not shared.segments:
            return
        segments = store.snapshot()
        lead = _bytes_covered(shared, segments) - _bytes_covered(local, segments)
        # Of two that cover the same, this machine's may have been added to since it took the other.
        if lead > 0 or (lead == 0 and not _is_known(shared)):
            _download(bucket, directory, shared.file_names() - local.file_names())
            shared.retired = local.retired
            shared.save()
            _remember(shared)


@contextmanager
def publishing_turn(
    store: Store, *, grace: float = GRACE_SECONDS, wait: bool = False, alone: bool = False
) -> Iterator[bool]:
    """Adopts the published index, and yields whether the turn is this process's. If so, the index is published after.

    The turn is always had on a local store, or with `wait`. With `alone`, the indexes of other versions are deleted.
    Call without the index's lock.
    """
    if not store.files.is_remote:
        yield True
        return
    bucket = cast("Bucket", store.files)
    with ExitStack() as lease:
        try:
            lease.enter_context(bucket.lock(wait=wait, folder=LEASES))
            mine = True
        except TimeoutError:
            mine = False
        directory = _catch_up(store)
        yield mine
        # Until this machine has acted on a `forget`, its index may hold what was forgotten.
        if mine and has_purged(store, purge := last_purge(store)):
            _publish(bucket, Manifest.load(directory), purge, grace)
            _delete_stale_versions(bucket, last_purge(store), directory.name if alone else None)


@contextmanager
def content_turn(store: Store) -> Iterator[None]:
    """One process of all the machines reads content in the background. Raises TimeoutError if another is at it."""
    with ExitStack() as lease:
        if store.files.is_remote:
            lease.enter_context(cast("Bucket", store.files).lock(wait=False, folder=CONTENT_LEASES))
            _catch_up(store)  # Or it would read again what the last one has published.
        yield


def _catch_up(store: Store) -> Path:
    """Returns the index's directory."""
    from filelock import FileLock  # Slow to load, and a reader needs none.

    directory = store.directory / "index" / index_version()
    store.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    directory.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_suffix(".lock")):
        adopt_shared_index(store, directory)
    return directory


def _manifest_name(purge: bytes) -> str:
    """It changes with each `forget`, by any release, so that an index from before is never adopted."""
    return f"manifest-{zlib.crc32(purge):08x}"


def _key(directory: Path, name: str) -> str:
    return f"{FOLDER}/{directory.name}.{name}"


def _read(bucket: "Bucket", directory: Path, purge: bytes) -> Manifest:
    with suppress(FileNotFoundError):
        return Manifest.decode(directory, bucket.read(_key(directory, _manifest_name(purge))))
    return Manifest(directory)


def _bytes_covered(manifest: Manifest, segments: Sequence[Segment]) -> float:
    """A merged segment counts by the share of its inputs that is covered, but never as much as if it were itself."""

    def share(segment: Segment) -> float:
        if segment.name in manifest.segments:
            return 1
        return len(manifest.segments.keys() & segment.inputs) / (len(segment.inputs) + 1)

    return sum(segment.size * share(segment) for segment in segments)


def _fingerprint(manifest: Manifest) -> str:
    return str(zlib.crc32(repr(sorted(manifest.file_names())).encode()))


def _remember(manifest: Manifest) -> None:
    manifest.directory.with_suffix(".shared").write_text(_fingerprint(manifest))


def _is_known(manifest: Manifest) -> bool:
    """Whether it is the last that this machine adopted or published."""
    with suppress(FileNotFoundError):
        return manifest.directory.with_suffix(".shared").read_bytes() == _fingerprint(manifest).encode()
    return False


def _download(bucket: "Bucket", directory: Path, names: set[str]) -> None:
    """Raises unless all are then there, and sound."""
    if any(Path(name).name != name for name in names):
        raise DamagedFileError("it names a file outside the index")
    lacking = {_key(directory, name): directory / name for name in names if not _is_sound(directory / name)}
    bucket.download(lacking)
    for path in lacking.values():
        check_seal(str(path))


def _is_sound(path: Path) -> bool:
    with suppress(FileNotFoundError, DamagedFileError):
        check_seal(str(path))
        return True
    return False


def _publish(bucket: "Bucket", manifest: Manifest, purge: bytes, grace: float) -> None:
    """The files go first, then the manifest, and then what has been unused for `grace` seconds is deleted."""
    directory, own, used, now = manifest.directory, _manifest_name(purge), manifest.file_names(), time.time()
    before = _read(bucket, directory, purge)
    there = _versions(bucket).get(directory.name, {}).keys() - {own}
    bucket.upload({_key(directory, name): directory / name for name in used - there})
    # With no manifest, nobody is fetching them, and they may be from before a `forget`.
    unused = {name: before.retired.get(name, now) for name in sorted(there - used) if before.segments}
    manifest.retired = {name: since for name, since in unused.items() if max(now - since, 0) < grace}
    if manifest != before:
        with bucket.publish(_key(directory, own)) as file:
            file.write(manifest.encode())
    _remember(manifest)
    for name in there - used - manifest.retired.keys():
        bucket.delete(_key(directory, name))


def _delete_stale_versions(bucket: "Bucket", purge: bytes, only: str | None) -> None:
    """Those from before the last `forget`, those that have been left behind for a day, and all but `only`."""
    versions = _versions(bucket)
    written = {version: times.get(_manifest_name(purge), 0) for version, times in versions.items()}
    for version, when in written.items():
        if not when or max(written.values()) - when > UNUSED_VERSION_SECONDS or only not in (None, version):
            for name in versions[version]:
                bucket.delete(f"{FOLDER}/{version}.{name}")


def _versions(bucket: "Bucket") -> dict[str, dict[str, float]]:
    """The files of each version, and when they were written."""
    versions: dict[str, dict[str, float]] = {}
    for key, when in bucket.times(FOLDER).items():
        version, _, name = key.partition(".")
        versions.setdefault(version, {})[name] = when
    return versions
