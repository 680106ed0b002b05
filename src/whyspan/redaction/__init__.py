"""Takes secrets out of spans."""
