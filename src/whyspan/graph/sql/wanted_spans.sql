FROM _segments WHERE trace_id IN (FROM wanted) ORDER BY trace_id
