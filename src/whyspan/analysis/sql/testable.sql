-- What in these traces gives replay, marks or shared state anything to add.
SELECT trace_id, span_id, 'decision' AS what, detail FROM _facts WHERE fact = 'decision' AND list_contains($trace_ids, trace_id)
UNION ALL
SELECT trace_id, span_id, 'mark', reason FROM marks WHERE list_contains($trace_ids, trace_id)
UNION ALL
SELECT trace_id, span_id, 'read', uri FROM _accesses WHERE operation = 'read' AND list_contains($trace_ids, trace_id)
