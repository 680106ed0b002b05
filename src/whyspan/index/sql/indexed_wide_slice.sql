-- What a function in index/macros.py returns, from the macro of slice.sql. A row's place serves as its start.
SELECT coalesce(to_json(list(found)), '[]')
FROM (SELECT *, row_number() OVER () AS start_ns FROM {macro}($span_id, trace := $trace_id)) AS found
