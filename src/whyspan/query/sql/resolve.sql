-- Up to $most of the spans, traces and runs whose id begins with $id.
FROM (
    SELECT 'span' AS what, span_id AS id, trace_id, span_id FROM _nodes WHERE starts_with(span_id, lower($id))
    UNION
    SELECT 'trace', trace_id, trace_id, NULL FROM _traces WHERE starts_with(trace_id, lower($id))
    UNION
    SELECT 'run', run_id, NULL, NULL FROM _phases WHERE starts_with(run_id, $id)
)
WHERE $trace::VARCHAR IS NULL OR starts_with(trace_id, lower($trace))
ORDER BY what DESC, id, trace_id
LIMIT $most
