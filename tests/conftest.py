import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not os.environ.get("FLOWSIFT_DATA"):
        pytest.skip("set FLOWSIFT_DATA to the folder of public data sets")
    return Path(os.environ["FLOWSIFT_DATA"]).resolve()
