# An S3 server for tests/store/test_bucket.py.
conda_env seaweedfs seaweedfs=4.18
