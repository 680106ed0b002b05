-- The same rows as slice.sql gives, from a function in index/macros.py.
CREATE MACRO {macro}(id, trace := NULL) AS TABLE
SELECT trace_id, span_id, coalesce(name, '(missing span)') AS name, depth, coalesce(missing, true) AS missing
FROM (
    SELECT unnest(
        from_json(
            _{macro}_of(trace_id, span_id),
            '[{{"trace_id": "VARCHAR", "span_id": "VARCHAR", "name": "VARCHAR", "depth": "INTEGER", "missing": "BOOLEAN", "start_ns": "BIGINT"}}]'
        ),
        recursive := true
    )
    FROM _target(id, trace)
)
ORDER BY depth, start_ns, trace_id, span_id;
