CREATE TABLE located AS SELECT DISTINCT trace_id, file_index AS position FROM {segments} WHERE trace_id IN (FROM stale);
SELECT DISTINCT position FROM located ORDER BY position
