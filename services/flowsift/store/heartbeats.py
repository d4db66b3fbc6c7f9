"""Which replicas are alive, and what they report."""

import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from flowsift.flows.errors import Unavailable
from flowsift.monitoring.vitals import VITALS
from flowsift.store.database import Store
from flowsift.store.tables import Heartbeat, Json, now

PERIOD = timedelta(seconds=2)
SILENCE = timedelta(seconds=8)


def alive(db: Session, service: str) -> Sequence[Json]:
    query = select(Heartbeat.detail).where(Heartbeat.service == service)
    return db.scalars(query.where(Heartbeat.at > now() - SILENCE)).all()


def why_silent() -> str:
    """What it means that a service has no heartbeat."""
    failure = VITALS.problems.get("database")
    return f"cannot report, since {failure}" if failure else "not running"


@contextmanager
def beating(store: Store, service: str, place: str, report: Callable[[], Json]) -> Iterator[None]:
    """Writes `report()` every PERIOD and when it changes. A restart at one `place` takes over."""
    instance, stop = f"{socket.gethostname()} {place}", threading.Event()
    mine = (Heartbeat.service == service) & (Heartbeat.instance == instance)

    def beat() -> None:
        said, due = None, now()
        while not stop.wait(0.1):
            if (detail := report()) == said and now() < due:
                continue
            said, due = detail, now() + PERIOD
            try:
                with store.write() as db:
                    db.execute(
                        delete(Heartbeat).where(mine | (Heartbeat.at < now() - 10 * SILENCE))
                    )
                    db.add(Heartbeat(service=service, instance=instance, at=now(), detail=detail))
            except Exception as error:
                VITALS.note("database", str(error))
            else:
                VITALS.note("database", None)

    thread = threading.Thread(target=beat, name="heartbeat", daemon=True)
    thread.start()
    VITALS.is_ready = lambda: bool(report()["ready"])
    try:
        yield
    finally:
        stop.set()
        thread.join(1)
        with suppress(Unavailable), store.write() as db:
            db.execute(delete(Heartbeat).where(mine))
