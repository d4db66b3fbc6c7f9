"""Keyset paging, which costs the same on the last page as on the first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, literal_column
from sqlalchemy.orm import InstrumentedAttribute, Session

from flowsift.flows.errors import BadInput


@dataclass(frozen=True)
class Window:
    after: str | None = None
    limit: int = 100

    def cursor(self, *kinds: Callable[[str], float]) -> list[float]:
        """The parts of `after`, which this store wrote as text joined by underscores."""
        try:
            texts = (self.after or "").split("_")
            parts = [kind(text) for kind, text in zip(kinds, texts, strict=True)]
            if all(abs(part) < 2**31 for part in parts):
                return parts
        except ValueError:
            pass
        raise BadInput("`after` must be the `next` of an earlier page")


@dataclass(frozen=True)
class Paged[Row]:
    rows: Sequence[Row]
    next: str | None


def unindexed(column: InstrumentedAttribute[Any]) -> ColumnElement[int]:
    """The same number. SQLite has no statistics, and this keeps it from a poor choice of index."""
    return column + literal_column("0")


def page[Row](
    db: Session, query: Select[Row], window: Window, key: Callable[[Row], str]
) -> Paged[Row]:
    rows = db.scalars(query.limit(window.limit + 1)).all()
    return Paged(rows[: window.limit], key(rows[-2]) if len(rows) > window.limit else None)


def newest_first[Row](
    db: Session, query: Select[Row], key: InstrumentedAttribute[int], window: Window
) -> Paged[Row]:
    if window.after is not None:
        query = query.where(key < window.cursor(int)[0])
    return page(db, query.order_by(key.desc()), window, lambda row: str(getattr(row, key.key)))
