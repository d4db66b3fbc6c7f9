"""What waits in the queue, and what each analyst has done lately."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import and_, func, or_, select
from sqlalchemy.orm import Session, aliased

from flowsift.store import labels
from flowsift.store.paging import unindexed
from flowsift.store.tables import Label, Model, Review

MAX_ANSWERS = 50_000


@dataclass
class Work:
    """Each pair is the analyst's class and somebody else's."""

    times: list[datetime] = field(default_factory=list)
    beside_model: list[tuple[int, int]] = field(default_factory=list)
    beside_others: list[tuple[int, int]] = field(default_factory=list)


def waiting_by_reason(db: Session, model: Model) -> dict[str, int]:
    query = select(Review.reason, func.count()).group_by(Review.reason)
    rows = db.execute(query.where(Review.model_id == model.id, Review.state == "waiting"))
    return {reason: count for reason, count in rows}  # noqa: C416


def by_analyst(db: Session, model: Model, since: datetime) -> dict[str, Work]:
    """An answer counts once, as its analyst last gave it. One they took back does not count."""
    after, work = aliased(Label), defaultdict[str, Work](Work)
    carried_on = and_(after.copied, after.class_id.is_not(None))
    last_word = or_(after.id.is_(None), after.analyst != Label.analyst, carried_on)
    recent = (Label.model_id == model.id, Label.review_id.is_not(None), Label.at > since)
    answers = (
        select(Label.analyst, Label.at, Label.class_id, Review.suggested)
        .join(Review, Review.id == Label.review_id)
        .outerjoin(after, after.id == Label.replaced_by)
        .where(*recent, last_word, ~Label.copied, unindexed(Label.class_id) > 0)
    )
    rows: Sequence[tuple[str, datetime, int, int | None]]
    rows = db.connection().execute(answers.order_by(Label.at.desc()).limit(MAX_ANSWERS)).all()  # type: ignore[assignment]
    for analyst, at, class_id, suggested in rows:
        work[analyst].times.append(at)
        if suggested:
            work[analyst].beside_model.append((class_id, suggested))
    other = aliased(Label)
    standing = (other.replaced_by.is_(None), other.class_id.is_not(None))
    colleague = (other.flow_id == Label.flow_id, other.analyst != Label.analyst, *standing)
    pairs = (
        answers.with_only_columns(Label.analyst, Label.class_id, other.class_id)
        .join(other, and_(*colleague))
        .where(other.reason != labels.PSEUDO)
    )
    for analyst, ours, theirs in db.connection().execute(pairs):
        if analyst in work and ours and theirs:
            work[analyst].beside_others.append((ours, theirs))
    return work
