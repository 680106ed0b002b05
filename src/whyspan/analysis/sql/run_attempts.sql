SELECT DISTINCT trace_id, attempt_span_id AS span_id FROM _phases WHERE run_id = $run_id AND attempt_span_id IS NOT NULL
