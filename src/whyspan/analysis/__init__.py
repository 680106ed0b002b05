"""Findings and root causes: data in, data out, no printing."""
