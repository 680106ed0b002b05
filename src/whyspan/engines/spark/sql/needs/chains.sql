-- A share judges the hinted spans of some traces, and needs all that has a key in common with those traces.
SELECT trace_id AS owner, explode(array(
    'span ' || trace_id || span_id,
    'links from ' || trace_id,
    'key ' || key
)) AS handle
FROM _hints
WHERE kind IN ('alone', 'asked', 'ran', 'published')
UNION ALL
SELECT trace_id, 'key ' || key FROM _keys WHERE NOT wanted
