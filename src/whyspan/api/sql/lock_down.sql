-- The receiver may share this process, so a query gets neither all its memory nor all its disk.
SET memory_limit = '2GB';
SET max_temp_directory_size = '4GB';
SET enable_external_access = false;
SET lock_configuration = true;
