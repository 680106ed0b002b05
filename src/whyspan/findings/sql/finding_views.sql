CREATE VIEW findings AS {findings};

-- It needs no content, so it never waits.
CREATE VIEW lifecycle_findings AS
WITH _notes AS (FROM _notes_so_far WHERE code IN ('missing_attribute', 'truncated', 'spans_dropped', 'dropped_from'))
FROM ({lifecycle});
