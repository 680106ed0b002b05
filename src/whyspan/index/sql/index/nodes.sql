-- In one order however they were worked out, since the last digit of a sum of costs depends on it.
FROM {source} WHERE {condition} ORDER BY trace_id, start_ns, span_id
