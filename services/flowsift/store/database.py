"""Connections, transactions and locks, on SQLite and PostgreSQL."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout
from sqlalchemy import Connection, create_engine, event, func, make_url, select
from sqlalchemy.exc import (
    ArgumentError,
    DataError,
    InterfaceError,
    OperationalError,
    PendingRollbackError,
    ProgrammingError,
)
from sqlalchemy.orm import Session

from flowsift.flows.errors import BadInput, Unavailable
from flowsift.store.tables import Deployment

WAIT_SECONDS = 30
# Both ends notice within half a minute that the other's machine is gone.
_CLIENT_PATIENCE = {
    "connect_timeout": 3,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 25_000,
}
_SERVER_PATIENCE = {
    "tcp_keepalives_idle": 10,
    "tcp_keepalives_interval": 5,
    "tcp_keepalives_count": 3,
}


class Busy(Unavailable):
    """Someone else holds the lock."""


class _Held(threading.local):
    """The connections on which this thread holds PostgreSQL's locks."""

    def __init__(self) -> None:
        self.connections: list[Connection] = []


class Store:
    def __init__(self, url: str) -> None:
        try:
            address = make_url(url)
        except ArgumentError, ValueError:
            raise BadInput("database_url is not a database URL") from None
        self.is_sqlite = address.get_backend_name() == "sqlite"
        if not self.is_sqlite and address.get_backend_name() not in ("postgresql", "postgres"):
            raise BadInput("database_url must name SQLite or PostgreSQL")
        if not self.is_sqlite and not find_spec("psycopg"):
            raise BadInput("PostgreSQL needs psycopg: install flowsift with the extra [postgres]")
        self.engine = create_engine(
            address if self.is_sqlite else address.set(drivername="postgresql+psycopg"),
            connect_args={"timeout": WAIT_SECONDS} if self.is_sqlite else _CLIENT_PATIENCE,
            pool_pre_ping=not self.is_sqlite,
            # A trainer holds one connection for each model's lock, and works on a second.
            max_overflow=-1,
            hide_parameters=True,
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
        )
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
        snapshot = {} if self.is_sqlite else {"isolation_level": "REPEATABLE READ"}
        self._reader = self.engine.execution_options(**snapshot)
        self._writer = self.engine.execution_options(writes=True)
        self._held = _Held()

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent snapshot."""
        with _translated(), Session(self._reader) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, on disk when the block ends."""
        with _translated(), Session(self._writer, expire_on_commit=False) as session:
            yield session
            # A restart of the server frees the locks, and someone else may have them by now.
            for connection in self._held.connections:
                connection.execute(select(1))
            session.commit()

    @contextmanager
    def lock(self, name: str, wait: float = WAIT_SECONDS) -> Iterator[None]:
        """Excludes every other process and thread. A holder that dies lets go at once."""
        key = int.from_bytes(sha256(name.encode()).digest()[:7])
        busy = Busy(f"{name} is in progress elsewhere: try again")
        if self.is_sqlite:
            folder = Path(f"{self.engine.url.database}-locks")
            try:
                held = FileLock(folder / f"{key:x}").acquire(wait, poll_interval=0.01)
            except Timeout:
                raise busy from None
            with held:
                yield
            return
        with _translated(), self.engine.connect() as connection:
            patience = _SERVER_PATIENCE | {
                "lock_timeout": max(1, int(wait * 1000)),
                "idle_in_transaction_session_timeout": 0,
            }
            connection.execute(
                select(*(func.set_config(k, str(v), True) for k, v in patience.items()))
            )
            try:
                connection.execute(select(func.pg_advisory_xact_lock(key)))
            except OperationalError:
                raise busy from None
            self._held.connections.append(connection)
            try:
                yield
            finally:
                self._held.connections.remove(connection)

    def deployment_id(self) -> str:
        with self.read() as session:
            return session.scalars(select(Deployment.id)).one()

    def migrate(self) -> None:
        """Creates the tables, or brings them up to date."""
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        with self.lock("a migration", wait=600), self.write() as session:
            config = Config(attributes={"connection": session.connection()})
            config.set_main_option("script_location", "flowsift.store:migrations")
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise BadInput(f"the database is from a newer flowsift: {error}") from None


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except PendingRollbackError:
        raise Unavailable("the database is unavailable: a lock's connection was lost") from None
    except (OperationalError, InterfaceError, ProgrammingError) as error:
        # ProgrammingError is what PostgreSQL raises before the first migration.
        cause = str(error.orig).partition("\n")[0]
        raise Unavailable(f"the database is unavailable: {cause}") from None
    except DataError as error:
        cause = str(error.orig).partition("\n")[0]
        raise BadInput(f"the database cannot hold this: {cause}") from None


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None
    # FULL, because an acknowledged label must survive a power cut. The cache holds the
    # index pages that an import keeps coming back to.
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "cache_size=-32000"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    # A transaction that read first and then wants to write would fail instead of waiting.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
