"""One query that tells the trainer which models have had any news."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from flowsift.store.tables import Event, Label, Model, PoolPart, Round

_NEWEST = select(
    Model.id,
    Model.flows_seen,
    select(func.max(Event.id)).scalar_subquery(),
    *(
        select(func.max(table.id)).where(table.model_id == Model.id).scalar_subquery()
        for table in (Label, PoolPart, Round)
    ),
)


def pulses(db: Session) -> dict[int, object]:
    """By model id, a value that changes with traffic, labels, rounds asked for and ops' acts."""
    return {row[0]: tuple(row) for row in db.execute(_NEWEST)}
