-- A share judges the accesses to some resources. A read's `state` link may name a write to another one.
SELECT uri AS owner, explode(array(
    'span ' || trace_id || span_id,
    'resource ' || uri,
    'access ' || writer_trace_id || writer_span_id
)) AS handle
FROM _accesses
