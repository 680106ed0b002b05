COPY (FROM {source} WHERE {condition} ORDER BY trace_id) TO {path} (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 32768)
