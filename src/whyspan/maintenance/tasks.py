"""Compaction and pruning, with the index kept in step."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from whyspan.contract.lifecycle import DEFAULT_TIMEOUT
from whyspan.contract.settings import duration_seconds, setting, store_location
from whyspan.findings.policy import nanoseconds
from whyspan.index.indexer import refresh_index
from whyspan.index.sharing import publishing_turn
from whyspan.query.connect import open_snapshot
from whyspan.store import compaction
from whyspan.store.database import Connection, create_list, fetch_rows, parquet_scan, sql_file
from whyspan.store.segments import GRACE_SECONDS, Segment, Store
from whyspan.store.tombstones import Tombstone, write_tombstones


@dataclass(slots=True)
class Pruned:
    traces: int = 0
    spans: int = 0
    tombstones: int = 0


def _tidy(store: Store, grace: float, *, removed: bool = False) -> None:
    store.sweep(grace)
    # What was removed must also leave the published indexes, so that cannot be left to another machine.
    with publishing_turn(store, grace=grace, wait=removed or grace < GRACE_SECONDS, alone=removed):
        refresh_index(store, grace=grace)


def compact(
    store: str | os.PathLike[str] | None = None, *, grace: float = GRACE_SECONDS, min_inputs: int = 2
) -> compaction.Compaction:
    """Merge small segments. Replaced files are deleted by the first call that comes `grace` seconds later."""
    opened = Store(store_location(store)).verify()
    with opened.writing():
        refresh_index(opened)
        result = compaction.compact(opened, grace=grace, min_inputs=min_inputs)
        _tidy(opened, grace)
    return result


def prune(
    before: datetime,
    store: str | os.PathLike[str] | None = None,
    *,
    grace: float = GRACE_SECONDS,
    timeout: float | None = None,
) -> Pruned:
    """Remove the traces whose last span ended before `before`, except those of runs that may still go on.

    `timeout` is for runs that state none. It can only lengthen the one in the settings, as pruning cannot be undone.
    """
    timeout = max(timeout or 0, duration_seconds(setting("timeout", DEFAULT_TIMEOUT)))
    opened = Store(store_location(store)).verify()
    with opened.writing():
        with compaction.maintenance_lock(opened):
            result = _remove_older(opened, before, timeout)
        _tidy(opened, grace, removed=result.traces > 0)
    return result


def _remove_older(store: Store, before: datetime, timeout: float) -> Pruned:
    connection, segments = open_snapshot(store.location, {"timeout": timeout}, findings=False)
    with connection:
        connection.execute(sql_file("whyspan.maintenance", "removal"))
        query = sql_file("whyspan.maintenance", "prunable")
        doomed = dict(connection.execute(query, {"before_ns": nanoseconds(before)}).fetchall())
        if not doomed:
            return Pruned()
        create_list(connection, "doomed", "key", list(doomed))
        return Pruned(len(doomed), sum(doomed.values()), remove_doomed(store, connection, segments))


def remove_doomed(store: Store, connection: Connection, segments: Sequence[Segment]) -> int:
    """Remove what the table `doomed` of removal.sql lists, and count the tombstones. Call with the lock held."""
    query = sql_file("whyspan.maintenance", "holders").format(segments=parquet_scan([s.path for s in segments]))
    holders = [segments[position] for (position,) in connection.execute(query).fetchall()]
    # Tombstones first, so that no reader sees the loss without them.
    tombstones = renew_tombstones(store, connection)
    compaction.drop_rows(store, holders, [key for (key,) in connection.table("doomed").fetchall()])
    return tombstones


def renew_tombstones(store: Store, connection: Connection) -> int:
    tombstones = [Tombstone(**row) for row in fetch_rows(connection, sql_file("whyspan.maintenance", "tombstones"))]
    write_tombstones(store, tombstones)
    return len(tombstones)
