-- The edges of the traces in `wanted`, and of all that they reach by going from an edge's near side to its far side.
WITH RECURSIVE
bridges AS MATERIALIZED (FROM _bridges),
reached (trace_id) AS (
    FROM wanted
    UNION
    SELECT bridges.{far}trace_id FROM reached JOIN bridges ON bridges.{near}trace_id = reached.trace_id
),
-- The planner takes a recursive query to be huge, and would hash every edge of the store to probe with it.
few AS MATERIALIZED (SELECT unnest(list(trace_id)) FROM reached)
FROM _inner_edges WHERE trace_id IN (FROM few)
UNION ALL
FROM bridges WHERE {near}trace_id IN (FROM few)
