SELECT
    list(scope) AS scopes,
    count(*) OVER () AS matches,
    (SELECT count(*) FROM _explorer_trees WHERE is_session) AS total
FROM _explorer_trees
GROUP BY root
HAVING ($q::VARCHAR IS NULL OR bool_or(contains(lower(scope), lower($q)))) AND max(end_ns) >= $since_ns
ORDER BY max(end_ns) DESC, root
LIMIT $limit OFFSET $offset
