"""The audit trail."""

from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from flowsift.store.paging import Paged, Window, newest_first
from flowsift.store.tables import Event, Model


def record(db: Session, actor: str, action: str, model: Model | None = None, **detail: Any) -> None:
    db.add(Event(actor=actor, action=action, model=model and model.name, detail=detail))


def listed(db: Session, window: Window) -> Paged[Event]:
    return newest_first(db, select(Event), Event.id, window)
