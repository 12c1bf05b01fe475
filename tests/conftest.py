import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference_data():
    """A folder of real recordings, which may not be redistributed."""
    folder = os.environ.get("SPIKESIGHT_REFERENCE_DATA")
    if not folder:
        pytest.skip("SPIKESIGHT_REFERENCE_DATA is not set")
    return Path(folder)
