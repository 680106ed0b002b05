SET threads = 1;
SET allocator_flush_threshold = '8MB';
SET allocator_bulk_deallocation_flush_threshold = '1MB';
SET enable_external_file_cache = false;
