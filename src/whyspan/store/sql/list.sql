CREATE OR REPLACE TABLE {name} AS SELECT unnest(from_json(?, '["VARCHAR"]')) AS {column}
