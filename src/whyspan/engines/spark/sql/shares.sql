-- Each row of the index goes to the shares that need one of its handles.
WITH
needs AS (SELECT DISTINCT rule, pmod(hash(owner), {shares}) AS share, handle FROM ({needs})),
offers AS (
    SELECT *, explode(CASE
        WHEN nodes IS NOT NULL THEN array('span ' || nodes.trace_id || nodes.span_id, 'trace ' || xxhash64(nodes.trace_id))
        WHEN links.evidence = 'declared' THEN array('trace ' || xxhash64(links.trace_id))
        WHEN crossings IS NOT NULL THEN array(
            'trace ' || xxhash64(crossings.trace_id),
            'links from ' || crossings.trace_id,
            'span ' || crossings.cause_trace_id || crossings.cause_span_id
        )
        WHEN hints.kind = 'published' THEN array('span ' || hints.trace_id || hints.span_id)
        WHEN hints IS NOT NULL OR keys IS NOT NULL THEN array('key ' || coalesce(hints.key, keys.key))
        WHEN accesses IS NOT NULL THEN array('resource ' || accesses.uri, 'access ' || accesses.trace_id || accesses.span_id)
    END) AS handle
    FROM _index
)
SELECT rule, share, {tables} FROM offers JOIN needs USING (handle)
