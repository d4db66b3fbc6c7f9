"""Label Studio's annotations as answers to reviews. Webhooks may repeat, or come out of order."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from flowsift.store import reviews
from flowsift.store.paging import Paged, Window, newest_first
from flowsift.store.tables import Annotation, Model, Review


def record(
    db: Session, project: int, key: int, review: Review, analyst: str, at: datetime
) -> Annotation | None:
    """None if the annotation is deleted, or known in this state or a later one."""
    row = db.get(Annotation, (review.model_id, project, key))
    if row is None:
        row = Annotation(model_id=review.model_id, project=project, id=key, review_id=review.id)
        row.analyst = analyst
        db.add(row)
    elif row.review_id != review.id:
        # The ids are another Label Studio's, or this one was set up afresh.
        row.review_id, row.analyst, row.deleted = review.id, analyst, False
    elif row.deleted or row.updated_at >= at:
        return None
    row.updated_at = at
    return row


def delete(db: Session, model: Model, project: int, key: int, owner: str) -> bool:
    """Withdraws its label, unless a later annotation by the same person has replaced it."""
    row = db.get(Annotation, (model.id, project, key))
    if row is None or row.deleted or not row.analyst.startswith(owner):
        return False
    row.deleted = True
    same = (Annotation.review_id == row.review_id, Annotation.analyst == row.analyst)
    later = select(Annotation).where(
        *same, ~Annotation.deleted, Annotation.updated_at > row.updated_at
    )
    if db.scalar(later.limit(1)) is None:
        reviews.take_back(db, db.get_one(Review, row.review_id), row.analyst)
    return True


def listed(db: Session, model: Model, project: int, window: Window) -> Paged[Annotation]:
    query = select(Annotation).where(Annotation.model_id == model.id, Annotation.project == project)
    return newest_first(db, query.where(~Annotation.deleted), Annotation.id, window)
