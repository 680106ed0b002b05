"""After `forget`, each machine drops all that it had derived from the forgotten spans, and does so once.

The store has a file that changes with every `forget`. A machine keeps a copy of the last one that it has acted on.
"""

import shutil
from contextlib import suppress

from whyspan.index.manifest import Manifest
from whyspan.store.durable import published, unique_name
from whyspan.store.segments import Store

_FILE = "forgotten"


def request_purge(store: Store) -> None:
    with store.files.publish(_FILE) as file:
        file.write(unique_name().encode())


def last_purge(store: Store) -> bytes:
    """The latest request. Empty if there was none."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return store.files.read(_FILE)
    return b""


def has_purged(store: Store, request: bytes) -> bool:
    with suppress(FileNotFoundError, NotADirectoryError):
        return not request or request == (store.directory / "index" / _FILE).read_bytes()
    return False


def pending_purge(store: Store) -> bytes | None:
    """The request that this machine has not yet acted on."""
    request = last_purge(store)
    return None if has_purged(store, request) else request


def purge_caches(store: Store, manifest: Manifest, request: bytes) -> None:
    """Leaves only the files that `manifest` uses. Call with the index up to date, and its lock held."""
    manifest.save(grace=0)
    # Not by name, so that it also takes older indexes, and any cache that is added beside them.
    for path in list(manifest.directory.parent.iterdir()):
        with suppress(FileNotFoundError):
            if path != manifest.directory and path.suffix != ".lock":
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    with published(store.directory / "index" / _FILE) as file:
        file.write(request)
