"""Adds reviews to the queue, ranks them, and keeps it within its bound."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from numpy.typing import ArrayLike
from sqlalchemy.orm import Session

from flowsift.alerts.ledger import SIGNATURE
from flowsift.alerts.watch import sensor_alerted
from flowsift.bundle import Bundle
from flowsift.flows.batch import FlowBatch
from flowsift.learning import selection
from flowsift.learning.budget import TimeBudget
from flowsift.learning.labels import Floats, Ids, Reason
from flowsift.scoring import hosts
from flowsift.scoring.pool import Pool
from flowsift.store import alerts, flows, models, reviews
from flowsift.store.tables import Json, Model, Review, now
from flowsift.trainer.desk import Desk, Waiting

# Until then, an analyst who still has an expired review on screen can answer it.
KEEP_EXPIRED = timedelta(days=1)
# Their rank is not the model's to change.
ASKED_FOR = (Reason.REQUESTED.value, SIGNATURE)


@dataclass(frozen=True, eq=False)
class Questions:
    """Rows of a pool that are to become reviews. Each field has a value a row, or one for all."""

    rows: Pool
    reasons: ArrayLike
    priorities: ArrayLike
    counts: ArrayLike
    hints: Sequence[Json | None]


def worth_asking(
    pool: Pool,
    chosen: selection.Choices,
    waiting: Waiting,
    limit: int,
    version: int,
    newest: Bundle | None,
) -> Questions:
    """Leaves out what a full queue would evict at once."""
    ranks = sorted((row.priority for row in waiting.open), reverse=True)
    priorities = _raised(chosen.priorities, pool.flows.take(chosen.rows))
    worthy = priorities > (ranks[limit - 1] if len(ranks) >= limit else -1)
    rows = pool.take(chosen.rows[worthy])
    hints = _suggestions(rows.flows, version, newest)
    return Questions(rows, chosen.reasons[worthy], priorities[worthy], chosen.counts[worthy], hints)


def add(db: Session, model: Model, asked: Questions) -> None:
    fields = (asked.reasons, asked.priorities, asked.counts, hosts.at_least(asked.rows.hosts))
    columns = (np.broadcast_to(field, len(asked.rows)).tolist() for field in fields)
    for flow_id, reason, priority, count, sources, hint in zip(
        flows.add(db, model, asked.rows.flows), *columns, asked.hints, strict=True
    ):
        review = Review(model_id=model.id, flow_id=flow_id, reason=reason, priority=priority)
        review.count, review.hosts, review.suggestion = count, sources or None, hint
        db.add(review)


def grow(db: Session, waiting: Waiting, gained: Ids) -> None:
    """A flood that lasts for many batches stays one review."""
    for at in np.flatnonzero(gained).tolist():
        db.get_one(Review, waiting.reviews[at].id).count += int(gained[at])


def ask_again(db: Session, model: Model, flow_ids: Ids, waiting: Waiting) -> None:
    for flow_id in sorted(set(flow_ids.tolist()) - {row.flow_id for row in waiting.reviews}):
        db.add(Review(model_id=model.id, flow_id=flow_id, reason=Reason.REPEAT, priority=0.9))


def rerank(desk: Desk) -> None:
    """Orders the waiting reviews by what the newest candidate would learn from them."""
    waiting, (version, newest) = desk.waiting(), desk.newest()
    if not (rows := waiting.reviews):
        return
    reasons = np.array([row.reason for row in rows])
    ranks = selection.rerank(waiting.flows, reasons, desk.knowledge()[0], newest, desk.settings)
    ranks = _raised(ranks, alerts.with_context(desk.model.schema, [row.flow for row in rows]))
    ranks = np.where(np.isin(reasons, ASKED_FOR), [row.priority for row in rows], ranks)
    hints = _suggestions(waiting.flows, version, newest)
    with desk.store.write() as db:
        models.get(db, desk.name)
        reviews.rerank(db, [row.id for row in rows], ranks.tolist(), hints)


def trim(db: Session, model: Model, budget: TimeBudget | None, limit: int) -> None:
    """The best reviews wait, and the rest expire. Those of a duel, and those requested, stay."""
    skipped, unranked = reviews.skipped(db, model), (Reason.DUEL, Reason.REQUESTED)
    ranked = [row for row in reviews.waiting(db, model) if row.reason not in unranked]
    # Skipped reviews go first, or they would in time fill the queue.
    priorities = np.array([row.priority - (row.id in skipped) for row in ranked])
    if budget:
        queued_at = [row.created_at.timestamp() for row in ranked]
        keep = budget.keep(priorities, queued_at, now().timestamp())
    else:
        keep = np.argsort(np.argsort(-priorities, kind="stable")) < limit
    for some in flows.chunks([row.id for row, kept in zip(ranked, keep, strict=True) if not kept]):
        reviews.expire(db, model, Review.id.in_(some))
    reviews.forget_expired(db, model, now() - KEEP_EXPIRED)


def _raised(priorities: Floats, asked: FlowBatch) -> Floats:
    """A flow that the sensor itself alerted on moves halfway to the head of the queue."""
    return np.where(sensor_alerted(asked), (1 + priorities) / 2, priorities)


def _suggestions(asked: FlowBatch, version: int, bundle: Bundle | None) -> Sequence[Json | None]:
    if bundle is None or not len(asked):
        return [None] * len(asked)
    return [
        {"version": version, "classes": bundle.class_ids, "probabilities": probabilities}
        for probabilities in bundle.predict(asked).probabilities.astype(float).round(4).tolist()
    ]
