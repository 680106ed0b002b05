CREATE VIEW findings AS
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
FROM ({rules}) AS found
JOIN _catalogue USING (code)
WHERE code NOT IN (FROM _ignored);
