"""Test helpers. With pytest, ask for the `whyspan_recording` fixture."""

from whyspan.api.testing import Recording

__all__ = ["Recording"]
