-- An exported database has no lookup table, and needs none.
CREATE VIEW IF NOT EXISTS _ids AS SELECT span_id, trace_id FROM _nodes
