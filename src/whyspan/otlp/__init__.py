"""Spans to and from bytes."""
