"""From the stored shortlist to reviews."""

import time
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sqlalchemy.orm import Session

from flowsift.alerts.ledger import SIGNATURE
from flowsift.alerts.watch import sensor_alerted
from flowsift.bundle import Bundle
from flowsift.flows.batch import FlowBatch
from flowsift.learning import selection
from flowsift.learning.budget import TimeBudget, adapt_threshold
from flowsift.learning.labels import Reason
from flowsift.scoring.pool import Pool, fold
from flowsift.store import alerts, flows, labels, models, pools, reviews, versions
from flowsift.store.tables import Json, Model, Review, now
from flowsift.trainer.desk import TRAINER, Desk

DUTY = 0.05
# Until then, an analyst who still has an expired review on screen can answer it.
KEEP_EXPIRED = timedelta(days=1)
# Their rank is not the model's to change.
ASKED_FOR = (Reason.REQUESTED.value, SIGNATURE)


def gather(desk: Desk) -> None:
    """Folds in what inference has written, and turns a batch that is complete into reviews."""
    with desk.store.read() as db:
        queued = reviews.count_waiting(db, desk.model) - len(reviews.skipped(db, desk.model))
    # While analysts have work, heavy traffic must not keep a core busy choosing more.
    if not queued or time.monotonic() >= desk.gathering_at:
        started = time.thread_time()
        _gather(desk, queued)
        desk.gathering_at = time.monotonic() + min((time.thread_time() - started) / DUTY, 10)


def _gather(desk: Desk, queued: int) -> None:
    with desk.store.read() as db:
        parts, stored = pools.parts(db, desk.model), pools.get(db, desk.model)
        pieces = [Pool.from_bytes(row.data) for row in (stored, *parts) if row and parts]
    if stored is None and not parts:
        return
    opened_at, seen = (stored.opened_at, stored.seen) if stored else (now(), 0)
    if parts:
        pool = fold(pieces, desk.settings.shortlist_rules(), desk.seed(desk.model.flows_seen))
        opened_at, seen = opened_at if seen else now(), pool.seen
        with desk.store.write() as db:
            pools.save(db, desk.model, pool.to_bytes(), seen, opened_at, [p.id for p in parts])
    aged = (now() - opened_at).total_seconds() >= desk.settings.batch_seconds
    # With no new traffic, what is left of earlier batches keeps the analysts supplied.
    if seen >= desk.settings.batch_flows or (aged and (seen or not queued)):
        _close_batch(desk, opened_at)


def _close_batch(desk: Desk, opened_at: datetime) -> None:
    settings, budget = desk.settings, TimeBudget.of(desk.settings)
    pool, waiting = _not_yet_asked(desk), desk.waiting()
    (knowledge, _), (version, newest) = desk.knowledge(), desk.newest()
    limit = budget.capacity if budget else settings.queue_size
    seed = desk.seed(desk.model.flows_seen + len(knowledge.labels))
    chosen = selection.choose_reviews(pool, knowledge, waiting.flows, newest, limit, settings, seed)
    sure, guesses = selection.choose_pseudo_labels(pool, chosen.rows, _teacher(desk), settings)
    rest = selection.carry_over(pool, np.concatenate([chosen.rows, sure]), settings)
    # A review that would be evicted at once is not worth a row.
    ranks = sorted((row.priority for row in waiting.open), reverse=True)
    worthy = chosen.priorities > (ranks[limit - 1] if len(ranks) >= limit else -1)
    asked = pool.flows.take(chosen.rows[worthy])
    why = (chosen.reasons[worthy], _raised(chosen.priorities[worthy], asked), chosen.counts[worthy])
    hints = suggestions(asked, version, newest)
    with desk.store.write() as db:
        model = models.get(db, desk.name)
        enqueue(db, model, asked, *why, hints)
        _ask_again(db, model, set(chosen.repeats.tolist()) - {r.flow_id for r in waiting.reviews})
        if len(sure):
            guessed = (pool.flows.take(sure).without_context(), guesses.tolist())
            labels.add(db, model, *guessed, TRAINER, labels.PSEUDO, [False] * len(sure))
            labels.forget_pseudo(db, model, settings.pseudo_limit)
        _trim(db, model, budget, limit)
        if budget and settings.adaptive_threshold and pool.seen:
            wanted = budget.pace((now() - opened_at).total_seconds())
            model.adapted_threshold = adapt_threshold(
                settings.measure, settings.threshold, len(chosen.rows), wanted
            )
        model.flows_seen += pool.seen
        model.shortlist_dropped += pool.dropped
        pools.save(db, model, rest.to_bytes(), 0, now())


def enqueue(
    db: Session,
    model: Model,
    asked: FlowBatch,
    reasons: ArrayLike,
    priorities: ArrayLike,
    counts: ArrayLike,
    hints: Sequence[Json | None],
) -> None:
    columns = (np.broadcast_to(c, len(asked)).tolist() for c in (reasons, priorities, counts))
    for flow_id, reason, priority, count, hint in zip(
        flows.add(db, model, asked), *columns, hints, strict=True
    ):
        review = Review(model_id=model.id, flow_id=flow_id, reason=reason, priority=priority)
        review.count, review.suggestion = count, hint
        db.add(review)


def rerank(desk: Desk) -> None:
    """Orders the waiting reviews by what the newest candidate would learn from them."""
    waiting, (version, newest) = desk.waiting(), desk.newest()
    if not waiting.reviews:
        return
    reasons = np.array([row.reason for row in waiting.reviews])
    ranks = selection.rerank(waiting.flows, reasons, desk.knowledge()[0], newest, desk.settings)
    ranks = _raised(
        ranks, alerts.with_context(desk.model.schema, [r.flow for r in waiting.reviews])
    )
    ranks = np.where(np.isin(reasons, ASKED_FOR), [r.priority for r in waiting.reviews], ranks)
    hints = suggestions(waiting.flows, version, newest)
    with desk.store.write() as db:
        models.get(db, desk.name)
        reviews.rerank(db, [row.id for row in waiting.reviews], ranks.tolist(), hints)


def _raised(priorities: NDArray[np.float64], asked: FlowBatch) -> NDArray[np.float64]:
    """A flow that the sensor itself alerted on moves halfway to the head of the queue."""
    return np.where(sensor_alerted(asked), (1 + priorities) / 2, priorities)


def suggestions(asked: FlowBatch, version: int, bundle: Bundle | None) -> Sequence[Json | None]:
    if bundle is None or not len(asked):
        return [None] * len(asked)
    return [
        {"version": version, "classes": bundle.class_ids, "probabilities": probabilities}
        for probabilities in bundle.predict(asked).probabilities.astype(float).round(4).tolist()
    ]


def _not_yet_asked(desk: Desk) -> Pool:
    """The pool less the flows that a probe sent again under the same id."""
    pool = desk.pool()
    assert pool is not None
    with desk.store.read() as db:
        return pool.take(alerts.unasked(db, desk.model, pool.flows))


def _teacher(desk: Desk) -> Bundle | None:
    if not desk.settings.self_training:
        return None
    with desk.store.read() as db:
        champion = versions.champion(db, desk.model)
    return desk.usable(champion)


def _ask_again(db: Session, model: Model, flow_ids: set[int]) -> None:
    for flow_id in sorted(flow_ids):
        db.add(Review(model_id=model.id, flow_id=flow_id, reason=Reason.REPEAT, priority=0.9))


def _trim(db: Session, model: Model, budget: TimeBudget | None, limit: int) -> None:
    """The best reviews wait, and the rest expire. Those of a duel, and those requested, stay."""
    skipped, unranked = reviews.skipped(db, model), (Reason.DUEL, Reason.REQUESTED)
    ranked = [row for row in reviews.waiting(db, model) if row.reason not in unranked]
    # Skipped reviews go first, or they would in time fill the queue.
    priorities = np.array([row.priority - (row.id in skipped) for row in ranked])
    if budget:
        keep = budget.keep(
            priorities, [r.created_at.timestamp() for r in ranked], now().timestamp()
        )
    else:
        keep = np.argsort(np.argsort(-priorities, kind="stable")) < limit
    for some in flows.chunks([row.id for row, kept in zip(ranked, keep, strict=True) if not kept]):
        reviews.expire(db, model, Review.id.in_(some))
    reviews.forget_expired(db, model, now() - KEEP_EXPIRED)
