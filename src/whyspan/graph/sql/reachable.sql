-- The edges into every trace that is upstream of the traces in `wanted`, or is one of them.
WITH RECURSIVE
bridges AS MATERIALIZED (FROM _bridges),
reached (trace_id) AS (
    FROM wanted
    UNION
    SELECT cause_trace_id FROM reached JOIN bridges USING (trace_id)
)
FROM _inner_edges WHERE trace_id IN (FROM reached)
UNION ALL
FROM bridges WHERE trace_id IN (FROM reached)
ORDER BY ALL
