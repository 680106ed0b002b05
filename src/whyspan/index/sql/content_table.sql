CREATE VIEW _{table} AS FROM read_parquet(_content_files('{table}'), hive_partitioning = false)
