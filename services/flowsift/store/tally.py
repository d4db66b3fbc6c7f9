"""Sums over the log of labels, at the cost of only the entries since they were last asked for."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from flowsift.store.tables import Label, Model

_known: dict[Hashable, tuple[int, int, Counter[Any]]] = {}


def last_id(db: Session, model: Model) -> int:
    return db.scalar(select(func.max(Label.id)).where(Label.model_id == model.id)) or 0


def running(
    db: Session, model: Model, between: Callable[[Session, Model, int], Counter[Any]], start: int
) -> Counter[Any]:
    """The sum over the entries after `start`. `between` sums those after a given entry."""
    # What a writer sees may yet be rolled back.
    if db.connection().get_execution_options().get("writes"):
        return between(db, model, start)
    key, last = (
        (db.connection().engine.url, model.id, model.created_at, between),
        last_id(db, model),
    )
    began, through, total = _known.get(key, (start, start, Counter()))
    if began != start or through > last:
        through, total = start, Counter()
    if through < last:
        total = total.copy()
        total.update(between(db, model, through))
        _known[key] = start, last, total
    return total
