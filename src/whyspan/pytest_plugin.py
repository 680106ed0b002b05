"""The `whyspan_recording` fixture. pytest loads this for every project, so it imports nothing until it is used."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from whyspan.testing import Recording


@pytest.fixture
def whyspan_recording() -> Iterator["Recording"]:
    """The spans of this test. Call `assert_contract()` once the work is done."""
    from whyspan.testing import Recording

    with Recording() as recording:
        yield recording
    recording.close()
