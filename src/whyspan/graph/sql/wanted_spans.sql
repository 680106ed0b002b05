-- Each segment has traces from the whole range of ids, but from a short time, so the times spare most of the reading.
SELECT span.*
FROM _segments AS span
JOIN (
    SELECT trace_id, first_start_ns::UBIGINT AS first_ns,
        -- The index caps its times.
        CASE WHEN last_start_ns < 1::BIGINT << 62 THEN last_start_ns::UBIGINT ELSE ~0::UBIGINT END AS last_ns
    FROM _traces
    WHERE trace_id IN (FROM wanted)
) AS trace ON span.trace_id = trace.trace_id AND span.start_ns >= first_ns AND span.start_ns <= last_ns
ORDER BY span.trace_id
