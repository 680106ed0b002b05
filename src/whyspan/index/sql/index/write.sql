-- Version 2 stores the differences of times, which saves a sixth.
COPY ({query}) TO {path} (FORMAT parquet, PARQUET_VERSION v2, COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE {row_group})
