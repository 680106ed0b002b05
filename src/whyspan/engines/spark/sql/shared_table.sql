-- For DuckDB. A row comes once for each handle and share that led to it.
CREATE OR REPLACE VIEW _{table} AS
SELECT DISTINCT "{table}".* FROM {rows} WHERE rule = '{rule}' AND "{table}" IS NOT NULL
