SELECT trace_id, span_id, cost FROM _nodes WHERE trace_id IN (FROM wanted) AND cost_source = 'estimated'
