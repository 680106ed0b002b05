-- Every trace. Many frameworks leave the root OK, so a trace also fails when a failure is the last thing it did.
WITH
described AS (
    SELECT
        node.trace_id,
        arg_min({'name': node.name, 'service': node.service}, (above.span_id IS NOT NULL, node.start_ns, node.span_id)) AS root,
        min(node.start_ns) AS start_ns,
        max(node.start_ns) FILTER (node.kind IN ('model', 'tool')) AS last_call_ns,
        bool_or(node.outcome = 'failed' AND above.span_id IS NULL) AS root_failed,
        bool_or(node.outcome IN ('cancelled', 'suspended') AND above.span_id IS NULL) AS stopped,
        max(node.end_ns) FILTER (node.outcome = 'failed' AND node.kind <> 'bookkeeping') AS last_failure_ns,
        bool_or(node.cut_off) AS incomplete
    FROM _nodes AS node
    LEFT JOIN (FROM _nodes WHERE NOT missing) AS above
        ON above.trace_id = node.trace_id AND above.span_id = node.parent_span_id
    WHERE NOT node.missing
    GROUP BY node.trace_id
)
SELECT
    trace_id AS id,
    root.name AS label,
    NULL AS source,
    root.service AS service,
    start_ns,
    CASE
        WHEN root_failed AND NOT incomplete THEN 'failing'
        WHEN incomplete OR stopped THEN NULL
        WHEN last_failure_ns > last_call_ns THEN 'failing'
        ELSE 'passing'
    END AS verdict,
    trace_id IN (SELECT trace_id FROM marks) AS marked,
    NULL AS caller,
    [trace_id] AS traces
FROM described
