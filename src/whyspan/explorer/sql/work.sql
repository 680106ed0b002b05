-- What the overview lists: every run, every trace that has none, and what a trace with runs does outside them.
-- Its states are in states.sql, since they must wait for the findings.
CREATE {temp} TABLE _explorer_work AS
WITH
totals AS MATERIALIZED (
    SELECT
        coalesce(run_id, trace_id) AS id,
        bool_or(run_id IS NOT NULL) AS in_run,
        arg_min(user_id, start_ns) AS user_id,
        count(*) FILTER (kind = 'model') AS model_calls,
        count(*) FILTER (kind = 'tool') AS tool_calls,
        count(*) FILTER (outcome = 'failed') AS failed_spans,
        bool_or(outcome = 'failed' AND NOT recovered) AS has_error,
        sum(cost) AS cost,
        _unpriced_calls(kind, cost, cost_source, coalesce(input_tokens, output_tokens)) AS unpriced_calls
    FROM _nodes
    GROUP BY ALL
),
failed_in_runs AS (SELECT key[:32] FROM _run_states WHERE state = 'failed'),
listed AS MATERIALIZED (
    SELECT id, id IN (SELECT trace_id FROM _phases) AS outside_runs
    FROM totals
    -- An error around a failed run is most often that run's, passed up.
    WHERE NOT in_run AND (
        NOT outside_runs OR model_calls + tool_calls > 0 OR cost > 0 OR (has_error AND id NOT IN (FROM failed_in_runs))
    )
),
described AS (
    SELECT
        trace_id AS id,
        coalesce(
            arg_min(name, start_ns) FILTER (kind = 'agent'),
            arg_min(name, start_ns) FILTER (parent_span_id IS NULL AND NOT missing),
            arg_min(name, start_ns) FILTER (NOT missing)
        ) AS label,
        arg_min(service, start_ns) AS service,
        arg_min(session_id, start_ns) AS session_id,
        _time(min(nullif(start_ns, 0)) FILTER (kind <> 'bookkeeping')) AS time,
        (max(end_ns) FILTER (kind <> 'bookkeeping') - min(nullif(start_ns, 0))) / 1e6 AS duration_ms,
        CASE
            WHEN bool_and(missing) FILTER (parent_span_id IS NULL) IS NOT false THEN 'incomplete'
            WHEN bool_or(outcome = 'cancelled' AND parent_span_id IS NULL) THEN 'cancelled'
            ELSE 'completed'
        END AS own_state
    FROM _nodes
    WHERE run_id IS NULL AND trace_id IN (SELECT id FROM listed)
    GROUP BY trace_id
)
SELECT * EXCLUDE (in_run)
FROM (
    SELECT
        'run' AS type, run_id AS id, key[:32] || ':' || key[33:] AS target, key[:32] AS trace_id, state AS own_state, label,
        source, service, session_id, parent_session_id, _time(coalesce(queued_ns, started_ns)) AS time,
        (ended_ns - started_ns) / 1e6 AS duration_ms, false AS outside_runs
    FROM _run_states
    UNION ALL BY NAME
    SELECT 'trace' AS type, id AS target, id AS trace_id, * FROM described JOIN listed USING (id)
)
LEFT JOIN totals USING (id)
