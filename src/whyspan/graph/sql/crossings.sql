-- A sub-agent with no parent span and no link hangs from its parent session's run, if time leaves only one.
CREATE VIEW _delegations AS
SELECT
    child.trace_id,
    child.span_id,
    any_value(parent.trace_id) AS cause_trace_id,
    any_value(parent.attempt_span_id) AS cause_span_id,
    'session' AS type,
    'declared' AS evidence,
    0 AS cause_point,
    0 AS effect_point,
    any_value(child.parent_session_id) AS detail
FROM _phases AS child
JOIN (
    SELECT session_id, trace_id, attempt_span_id, min(start_ns) AS start_ns,
        max(end_ns) FILTER (phase = 'processed') AS end_ns
    FROM _phases
    WHERE attempt_span_id IS NOT NULL AND session_id IN (SELECT parent_session_id FROM _phases WHERE rootless)
    GROUP BY ALL
) AS parent ON parent.session_id = child.parent_session_id
WHERE child.rootless
    AND child.session_id <> child.parent_session_id
    AND child.start_ns BETWEEN parent.start_ns AND coalesce(parent.end_ns, child.start_ns)
GROUP BY child.trace_id, child.span_id
HAVING count(*) = 1;

-- Every edge that one trace alone cannot settle. A slice follows these to find its traces.
CREATE VIEW _bridges AS
SELECT trace_id, span_id, cause_trace_id, cause_span_id, type, evidence, cause_point, effect_point, detail FROM _crossings
UNION ALL FROM _delegations
UNION ALL FROM _state_edges;
