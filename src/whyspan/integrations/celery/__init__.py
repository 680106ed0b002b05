"""Celery's tasks as runs: publishing is `queued`, a retry is an attempt, a chord is a fan-in."""

from whyspan.integrations.celery.bridge import attach, detach

__all__ = ["attach", "detach"]
