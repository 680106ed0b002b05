-- The state of each row of the overview. The `traces` view decides wherever it has the trace.
CREATE {temp} TABLE _explorer_states AS
SELECT
    id,
    CASE
        WHEN type = 'trace' THEN coalesce(
            traces.state,
            CASE WHEN has_error THEN 'failed' WHEN own_state = 'completed' AND broken THEN 'broken' ELSE own_state END
        )
        -- A run may declare that it completed, and still hold what failed or broke its trace.
        WHEN own_state = 'completed' AND traces.state = 'failed' AND has_error THEN 'failed'
        WHEN own_state = 'completed' AND traces.state = 'broken' AND id IN (SELECT work_id FROM _explorer_findings) THEN 'broken'
        ELSE own_state
    END AS state,
    complaint,
    traces.state AS trace_state
FROM _explorer_work
LEFT JOIN (SELECT trace_id, state FROM traces) AS traces USING (trace_id)
LEFT JOIN _trace_findings USING (trace_id)
LEFT JOIN _explorer_complaints USING (id)
