SET GLOBAL TimeZone = 'UTC';
SET enable_progress_bar = false;
-- Every file is immutable, so its footer need be read only once.
SET GLOBAL parquet_metadata_cache = true;
