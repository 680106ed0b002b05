"""Follows the value, or the error, that reached a span back to where it entered."""
