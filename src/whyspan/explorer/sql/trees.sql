-- Each session with the one that delegated to it, and the top of its tree. Agent work with no session stands as its trace.
CREATE {temp} TABLE _explorer_trees AS
WITH RECURSIVE
firsts AS (
    SELECT
        coalesce(session_id, trace_id) AS scope,
        bool_or(session_id IS NOT NULL) AS is_session,
        max(coalesce(end_ns, start_ns)) AS end_ns,
        unnest(arg_min(struct_pack(trace_id, span_id := parent_span_id), (start_ns, -end_ns)))
    FROM _nodes
    WHERE session_id IS NOT NULL OR kind IN ('agent', 'model', 'tool')
    GROUP BY scope
),
declared AS (SELECT session_id AS scope, min(parent_session_id) AS parent FROM _run_states GROUP BY session_id),
scopes AS MATERIALIZED (
    SELECT scope, is_session, firsts.end_ns, nullif(coalesce(parent, above.session_id, above.trace_id), scope) AS parent
    FROM firsts
    LEFT JOIN declared USING (scope)
    LEFT JOIN _nodes AS above USING (trace_id, span_id)
),
rooted (scope, root) AS (
    SELECT scope, scope FROM scopes WHERE parent IS NULL OR parent NOT IN (SELECT scope FROM scopes)
    UNION
    SELECT scopes.scope, root FROM rooted JOIN scopes ON scopes.parent = rooted.scope
)
-- Sessions in a loop have no top, so each is its own.
SELECT scope, is_session, end_ns, coalesce(root, scope) AS root FROM scopes LEFT JOIN rooted USING (scope)
