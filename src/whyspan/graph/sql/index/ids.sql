-- Sorted by span, so that a span id or its prefix is in one row group of each part.
SELECT span_id, trace_id FROM {source} WHERE {condition} ORDER BY span_id
