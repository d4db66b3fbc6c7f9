"""The stored shortlist. Inference appends parts, and the trainer folds them into one pool."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from flowsift.store.tables import Model, PoolPart, StoredPool

# Bounds the table while no trainer runs.
MAX_PARTS = 32


def add_part(db: Session, model_id: int, data: bytes) -> bool:
    """False when there is no room."""
    if db.scalars(select(func.count()).where(PoolPart.model_id == model_id)).one() >= MAX_PARTS:
        return False
    db.add(PoolPart(model_id=model_id, data=data))
    return True


def parts(db: Session, model: Model) -> Sequence[PoolPart]:
    query = select(PoolPart).where(PoolPart.model_id == model.id)
    return db.scalars(query.order_by(PoolPart.id)).all()


def get(db: Session, model: Model) -> StoredPool | None:
    return db.get(StoredPool, model.id)


def save(
    db: Session,
    model: Model,
    data: bytes,
    seen: int,
    opened_at: datetime,
    folded: Sequence[int] = (),
) -> None:
    db.execute(delete(StoredPool).where(StoredPool.model_id == model.id))
    db.add(StoredPool(model_id=model.id, data=data, seen=seen, opened_at=opened_at))
    db.execute(delete(PoolPart).where(PoolPart.id.in_(folded)))
