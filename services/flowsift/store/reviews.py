"""The queue of reviews."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Select, and_, delete, exists, func, or_, select, update
from sqlalchemy.orm import Session

from flowsift.flows.errors import Conflict, NotFound
from flowsift.store import flows, labels
from flowsift.store.paging import Paged, Window, page, unindexed
from flowsift.store.tables import Json, Label, Model, Review, Skip, likeliest, now

KEPT_EXPIRED = 500
_BEST_FIRST = select(Review).order_by(Review.priority.desc(), Review.id.desc())


def _queue(model: Model) -> Select[Review]:
    return _BEST_FIRST.where(Review.model_id == model.id, Review.state == "waiting")


def leased(model: Model) -> tuple[ColumnElement[bool], ...]:
    return Review.model_id == model.id, Review.state == "waiting", Review.leased_until > now()


def free() -> ColumnElement[bool]:
    return or_(Review.leased_until.is_(None), Review.leased_until <= now())


def get(db: Session, model: Model, review_id: int) -> Review:
    review = db.get(Review, review_id)
    if review is None or review.model_id != model.id:
        raise NotFound(f'the model "{model.name}" has no review {review_id}')
    return review


def listed(db: Session, window: Window, *where: ColumnElement[bool]) -> Paged[Review]:
    query = _BEST_FIRST.where(*where)
    if window.after is not None:
        priority, review_id = window.cursor(float, int)
        query = query.where(
            Review.priority <= priority, or_(Review.priority < priority, Review.id < review_id)
        )
    return page(db, query, window, lambda review: f"{review.priority!r}_{review.id}")


def waiting(db: Session, model: Model) -> Sequence[Review]:
    return db.scalars(_queue(model)).all()


def skipped(db: Session, model: Model) -> set[int]:
    query = select(Review.id).where(Review.id.in_(select(Skip.review_id)))
    mine = (unindexed(Review.model_id) == model.id, Review.state == "waiting")
    return set(db.scalars(query.where(*mine)))


def count_waiting(db: Session, model: Model) -> int:
    query = select(func.count()).where(Review.model_id == model.id, Review.state == "waiting")
    return db.scalars(query).one()


def count_leased(db: Session, model: Model) -> int:
    return db.scalars(select(func.count()).where(*leased(model))).one()


def lease(db: Session, model: Model, analyst: str, count: int, seconds: float) -> Sequence[Review]:
    passed = exists().where(Skip.review_id == Review.id, Skip.analyst == analyst)
    best = db.scalars(_queue(model).where(free(), ~passed).limit(count)).all()
    for review in best:
        hold(review, analyst, seconds)
    return best


def hold(review: Review, analyst: str, seconds: float) -> None:
    """Leases one review, or extends the analyst's lease on it."""
    if review.state != "waiting":
        ended = "answered" if review.state == "done" else "taken out of the queue"
        raise Conflict(f"review {review.id} was already {ended}")
    if review.leased_by != analyst and review.leased_until and review.leased_until > now():
        raise Conflict(f'"{review.leased_by}" is working on review {review.id}')
    review.leased_by, review.leased_until = analyst, now() + timedelta(seconds=seconds)


def take_back(db: Session, review: Review, analyst: str) -> bool:
    """Undoes the analyst's skip and answer. Returns whether a label was withdrawn."""
    db.execute(delete(Skip).where(Skip.review_id == review.id, Skip.analyst == analyst))
    given = labels.answer_of(db, review, analyst)
    if given is None or given.class_id is None:
        return False
    labels.correct(db, given, None, analyst)
    reopen(db, review.id)
    return True


def release(review: Review, analyst: str) -> None:
    if review.leased_by == analyst:
        review.leased_by = review.leased_until = None


def skip(db: Session, review: Review, analyst: str) -> None:
    """It stays in the queue for other analysts."""
    db.merge(Skip(review_id=review.id, analyst=analyst))
    release(review, analyst)


def reopen(db: Session, review_id: int) -> None:
    """Puts a review back in the queue if no answer to it is left."""
    standing = (Label.replaced_by.is_(None), Label.class_id.is_not(None))
    if not db.scalar(select(exists().where(Label.review_id == review_id, *standing))):
        db.get_one(Review, review_id).state = "waiting"


def rerank(
    db: Session, ids: Sequence[int], priorities: Sequence[float], hints: Sequence[Json | None]
) -> None:
    rows = zip(ids, priorities, hints, strict=True)
    changes = [
        {"id": key, "priority": priority, "suggestion": hint, "suggested": likeliest(hint)}
        for key, priority, hint in rows
    ]
    db.execute(update(Review), changes)


def expire(db: Session, model: Model, which: ColumnElement[bool]) -> None:
    """Takes reviews out of the queue, unless an analyst is looking at them."""
    mine = and_(Review.model_id == model.id, Review.state == "waiting", free())
    db.execute(update(Review).where(mine, which).values(state="expired"))


def forget_expired(db: Session, model: Model, before: datetime) -> None:
    """Deletes old expired reviews and their flows, unless a label ever pointed to them."""
    expired = (Review.model_id == model.id, Review.state == "expired")
    edge = select(Review.id).where(*expired).order_by(Review.id.desc()).offset(KEPT_EXPIRED)
    old = (*expired, or_(Review.created_at < before, Review.id <= (db.scalar(edge.limit(1)) or 0)))
    unanswered = ~exists().where(Label.review_id == Review.id)
    # An analyst who held one and went offline may still send an answer.
    abandoned = or_(Review.leased_until.is_(None), Review.leased_until < before)
    some = select(Review.id).where(*old, unanswered, abandoned).limit(10_000).correlate(None)
    deleted = delete(Review).where(Review.id.in_(some)).returning(Review.flow_id)
    flows.forget_unused(db, db.scalars(deleted).all())
