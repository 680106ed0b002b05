CREATE {temp} TABLE _explorer_findings AS
SELECT *, coalesce(run_id, trace_id) AS work_id, trace_id || ':' || span_id AS target FROM findings;
-- So that `traces` does not work them out a second time.
CREATE OR REPLACE {temp} VIEW findings AS SELECT * EXCLUDE (work_id, target) FROM _explorer_findings
