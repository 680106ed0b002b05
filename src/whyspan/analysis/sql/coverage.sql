SELECT
    call.service,
    run.source,
    count(*) AS calls,
    count(call.run_id) AS in_runs,
    count(*) FILTER (NOT run.queued_signal) AS without_queue
FROM _nodes AS call
LEFT JOIN (SELECT run_id, min(source) AS source, bool_and(queued_signal) AS queued_signal FROM _phases GROUP BY run_id) AS run
    USING (run_id)
WHERE call.kind IN ('model', 'tool') AND call.start_ns >= $since_ns
GROUP BY ALL
ORDER BY ALL
