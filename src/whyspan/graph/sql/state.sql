-- A read joins the write with its URI and version. The columns are those of _bridges.
CREATE VIEW _state_edges AS
SELECT
    read.trace_id,
    read.span_id,
    write.trace_id AS cause_trace_id,
    write.span_id AS cause_span_id,
    'state' AS type,
    'derived' AS evidence,
    2147483647 AS cause_point,
    2147483647 AS effect_point,
    read.uri || '@' || read.version AS detail
FROM _accesses AS read
JOIN _accesses AS write USING (uri, version)
WHERE read.operation = 'read' AND write.operation = 'write';
