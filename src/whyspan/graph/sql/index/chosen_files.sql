SELECT DISTINCT position FROM located WHERE trace_id IN (FROM chosen) ORDER BY position
