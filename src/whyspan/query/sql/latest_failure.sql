-- The failure that surfaced last and was not got over, a run that died, or an outcome marked as wrong.
-- With none of these, the last root to end.
WITH
dead AS (SELECT key[:32] AS trace_id, key[33:] AS span_id FROM _run_states WHERE state = 'never_finished'),
wrong AS (SELECT trace_id, span_id FROM marks),
healed AS (SELECT run_id FROM _run_states WHERE state = 'completed')
SELECT
    trace_id,
    span_id,
    (outcome = 'failed' AND NOT recovered AND coalesce(run_id NOT IN (FROM healed), true))
        OR (trace_id, span_id) IN (FROM dead UNION ALL FROM wrong) AS is_failure,
    recovered,
    coalesce(end_ns, start_ns) AS time_ns
FROM _nodes
WHERE ($trace::VARCHAR IS NULL OR trace_id = $trace)
    AND (outcome = 'failed' OR parent_span_id IS NULL OR kind = 'run' OR (trace_id, span_id) IN (FROM wrong))
    AND (NOT missing OR kind = 'run' OR $trace::VARCHAR IS NOT NULL)
    AND (kind <> 'probe' OR $trace::VARCHAR IS NOT NULL)
ORDER BY is_failure DESC, recovered, time_ns DESC, start_ns, parent_span_id IS NOT NULL, span_id
LIMIT 1
