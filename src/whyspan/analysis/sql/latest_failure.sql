-- The failure that surfaced last, or a run that died. With neither, the last root to end.
WITH
dead AS (SELECT key[:32] AS trace_id, key[33:] AS span_id FROM _run_states WHERE state = 'never_finished'),
healed AS (SELECT run_id FROM _run_states WHERE state = 'completed')
SELECT trace_id, span_id
FROM _nodes
WHERE ($trace::VARCHAR IS NULL OR trace_id = $trace)
    AND (outcome = 'failed' OR parent_span_id IS NULL OR kind = 'run')
    AND (NOT missing OR kind = 'run' OR $trace::VARCHAR IS NOT NULL)
ORDER BY
    (outcome = 'failed' AND coalesce(run_id NOT IN (FROM healed), true)) OR (trace_id, span_id) IN (FROM dead) DESC,
    coalesce(end_ns, start_ns) DESC,
    start_ns,
    span_id
LIMIT 1
