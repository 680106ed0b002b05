SELECT 'span' AS what, span_id AS id, trace_id, span_id FROM _ids WHERE span_id = $id
