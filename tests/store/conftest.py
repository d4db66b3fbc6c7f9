import pytest
from rig.postgres import Postgres, binaries

from flowsift.store.database import Store


@pytest.fixture(scope="session")
def postgres():
    if not binaries():
        pytest.skip("PostgreSQL's server programs (initdb, pg_ctl) are not installed")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    """Migrated and empty."""
    if request.param == "sqlite":
        opened = Store(f"sqlite:///{tmp_path / 'flowsift.db'}")
    else:
        opened = Store(request.getfixturevalue("postgres").create())
    opened.migrate()
    yield opened
    opened.engine.dispose()
