-- Whole traces go, so that no child loses its parent.
CREATE TABLE pruned AS
SELECT trace_id, count(*) FILTER (NOT missing) AS spans
FROM _nodes
WHERE trace_id NOT IN (
    SELECT trace_id FROM _phases JOIN _run_states USING (run_id) WHERE state IN ('queued', 'running', 'suspended')
)
GROUP BY trace_id
HAVING max(coalesce(end_ns, start_ns)) < $before_ns
