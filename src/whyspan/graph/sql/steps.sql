CREATE VIEW steps AS
SELECT
    trace_id,
    span_id,
    parent_span_id,
    name,
    service,
    kind,
    agent,
    session_id,
    run_id,
    tool,
    model,
    requested_model,
    host,
    input_tokens,
    output_tokens,
    cost,
    outcome,
    error,
    _time(start_ns) AS start_time,
    _time(end_ns) AS end_time,
    (end_ns - start_ns) / 1e6 AS duration_ms
FROM _nodes
WHERE NOT missing;
