"""Segments, snapshots and compaction."""
