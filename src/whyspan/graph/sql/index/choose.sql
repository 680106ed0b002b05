-- A trace goes with the group of segments that holds its newest span.
CREATE OR REPLACE TABLE chosen AS SELECT trace_id FROM located GROUP BY trace_id HAVING max(position) BETWEEN $first AND $last
