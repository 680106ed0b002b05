-- Of a span sent twice, the copy that ended last is kept, then the first to arrive. The index chooses likewise.
WITH kept AS (
    SELECT file_index AS kept_file, file_row_number AS kept_row
    FROM {segments}
    WHERE trace_id NOT IN (FROM dropped_traces)
    QUALIFY row_number() OVER (PARTITION BY trace_id, span_id ORDER BY end_ns DESC, file_index, file_row_number) = 1
)
SELECT segment.*
FROM {segments} AS segment
SEMI JOIN kept ON kept_file = segment.file_index AND kept_row = segment.file_row_number
ORDER BY trace_id, start_ns, span_id
