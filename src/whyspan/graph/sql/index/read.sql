-- Of a span sent twice, the copy that ended last comes first, then the first to arrive. Compaction chooses likewise.
SELECT *, file_index AS source_file, file_row_number AS source_row
FROM {segments}
WHERE trace_id IN (FROM chosen)
ORDER BY trace_id, end_ns DESC, source_file, source_row
