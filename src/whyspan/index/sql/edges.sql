-- A point is 0 at a span's start and 2147483647 at its end. Those between are the moments when inputs arrived.
CREATE VIEW _tree_edges AS
SELECT
    trace_id,
    span_id,
    trace_id AS cause_trace_id,
    parent_span_id AS cause_span_id,
    CASE WHEN missing THEN 'within' ELSE 'parent' END AS type,
    'declared' AS evidence,
    parent_point AS cause_point,
    0 AS effect_point,
    NULL::VARCHAR AS detail
FROM _nodes
WHERE parent_span_id IS NOT NULL
UNION ALL
SELECT trace_id, parent_span_id, trace_id, span_id, 'return', 'declared', 2147483647, 2147483647, NULL
FROM _nodes
WHERE awaited;

CREATE VIEW _inner_edges AS
FROM _tree_edges
UNION ALL
SELECT trace_id, span_id, cause_trace_id, cause_span_id, type, evidence, cause_point, effect_point, detail FROM _links;

CREATE VIEW edges AS
SELECT
    cause_trace_id,
    cause_span_id,
    trace_id AS effect_trace_id,
    span_id AS effect_span_id,
    type,
    evidence,
    detail,
    cause_point,
    effect_point
FROM (FROM _inner_edges UNION ALL FROM _bridges);

-- It needs no content, so it never waits.
CREATE VIEW declared_edges AS
SELECT
    cause_trace_id, cause_span_id, trace_id AS effect_trace_id, span_id AS effect_span_id, type, evidence, detail,
    cause_point, effect_point
FROM (
    FROM _tree_edges
    UNION ALL BY NAME FROM _links_so_far
    UNION ALL BY NAME FROM _crossings
    UNION ALL BY NAME FROM _delegations
)
WHERE evidence = 'declared';
