CREATE VIEW findings AS
SELECT
    code,
    coalesce(found.level, _catalogue.level) AS level,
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
