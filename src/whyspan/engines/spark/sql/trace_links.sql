-- The links between traces that may be part of a cycle. Two traces with one hash only make a group larger.
SELECT DISTINCT xxhash64(cause_trace_id) AS cause, xxhash64(trace_id) AS effect
FROM _crossings
WHERE evidence = 'declared' AND cause_trace_id IN (SELECT trace_id FROM _crossings)
