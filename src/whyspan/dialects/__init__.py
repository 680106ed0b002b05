"""A module for each family of instrumentation: span → step."""
