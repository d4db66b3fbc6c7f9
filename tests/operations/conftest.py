import shutil

import pytest
from rig.postgres import Postgres, binaries


@pytest.fixture(scope="session")
def new_postgres():
    """A server of the test's own, which it may crash."""
    if not binaries():
        pytest.skip("PostgreSQL's server programs (initdb, pg_ctl) are not installed")
    return Postgres


@pytest.fixture
def program():
    """`program(name)` is its path, or skips the test."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")
