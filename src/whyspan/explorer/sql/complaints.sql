-- The rows of the overview against which negative feedback stands. What is said outside a trace's runs counts for them.
CREATE {temp} TABLE _explorer_complaints AS
WITH said AS MATERIALIZED (SELECT trace_id, run_id, reason FROM marks JOIN _nodes USING (trace_id, span_id))
SELECT id, min(reason) AS complaint
FROM (
    SELECT run_id AS id, reason FROM said WHERE run_id IS NOT NULL
    UNION ALL
    SELECT id, reason FROM said JOIN _explorer_work USING (trace_id) WHERE run_id IS NULL
)
GROUP BY id
