SELECT
    code,
    CASE
        WHEN sampling_explains AND (SELECT sampled FROM _settings) THEN 'warning'
        ELSE coalesce(found.level, _catalogue.level)
    END AS level,
    trace_id,
    span_id,
    run_id,
    message,
    _catalogue.fix,
    session_id,
    service,
    _time(time_ns) AS time
FROM (
    -- Where a process says that it dropped spans of a trace, an absence there is the drop's doing.
    SELECT * REPLACE (
        CASE WHEN dropped THEN 'spans_dropped' ELSE code END AS code,
        CASE WHEN dropped THEN 'dropped spans may be why it seems that ' || message ELSE message END AS message
    )
    FROM (
        SELECT *,
            code IN ('never_started', 'never_finished', 'missing_queued', 'missing_processing', 'missing_parent',
                'dangling_link', 'missing_parent_session', 'unattributed_work', 'unanswered_tool_call', 'missing_consumer')
            AND coalesce(absent_trace_id, trace_id) IN (SELECT message FROM _notes WHERE code = 'dropped_from') AS dropped
        FROM ({rules})
    )
) AS found
JOIN _catalogue USING (code)
WHERE code NOT IN (FROM _ignored)
