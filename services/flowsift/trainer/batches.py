"""Folds the replicas' shortlists into one pool, and closes its batches."""

import time
from datetime import datetime

import numpy as np
from sqlalchemy.orm import Session

from flowsift.learning import health, selection
from flowsift.learning.budget import TimeBudget, adapt_threshold
from flowsift.learning.labels import Ids
from flowsift.scoring.pool import Pool, fold
from flowsift.store import alerts, labels, models, pools, reviews, versions
from flowsift.store.tables import HealthMemory, Json, Model, now
from flowsift.trainer import queue
from flowsift.trainer.desk import TRAINER, Desk

DUTY = 0.05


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
        _close(desk, opened_at)


def _close(desk: Desk, opened_at: datetime) -> None:
    settings, budget = desk.settings, TimeBudget.of(desk.settings)
    whole, waiting, (knowledge, _) = desk.pool(), desk.waiting(), desk.knowledge()
    assert whole is not None
    with desk.store.read() as db:
        # A probe may send a flow again, under the same id.
        pool = whole.take(alerts.unasked(db, desk.model, whole.flows))
        serving, noted = versions.champion(db, desk.model), db.get(HealthMemory, desk.model.id)
    champion, (version, newest) = desk.usable(serving), desk.newest()
    limit = budget.capacity if budget else settings.queue_size
    seed = desk.seed(desk.model.flows_seen + len(knowledge.labels))

    pool, gained = selection.join_waiting(pool, waiting.flows)
    chosen = selection.choose_reviews(pool, knowledge, waiting.flows, newest, limit, settings, seed)
    sure, guesses = selection.choose_pseudo_labels(pool, chosen.taken, champion, settings)
    rest = selection.carry_over(pool, np.concatenate([chosen.taken, sure]), settings)
    memory: Json = noted.data if noted else {}
    if champion and serving:
        memory = health.watch(memory, pool, chosen, champion, serving, settings.measure)
    asked = queue.worth_asking(pool, chosen, waiting, limit, version, newest)

    with desk.store.write() as db:
        model = models.get(db, desk.name)
        queue.grow(db, waiting, gained)
        queue.add(db, model, asked)
        queue.ask_again(db, model, chosen.repeats, waiting)
        queue.trim(db, model, budget, limit)
        _self_train(db, model, pool.take(sure), guesses, settings.pseudo_limit)
        if budget and settings.adaptive_threshold and pool.seen:
            wanted = budget.pace((now() - opened_at).total_seconds())
            model.adapted_threshold = adapt_threshold(
                settings.measure, settings.threshold, len(chosen.rows), wanted
            )
        model.flows_seen += pool.seen
        model.shortlist_dropped += pool.dropped
        db.merge(HealthMemory(model_id=model.id, data=memory))
        pools.save(db, model, rest.to_bytes(), 0, now())


def _self_train(db: Session, model: Model, sure: Pool, guesses: Ids, limit: int) -> None:
    if len(sure):
        guessed = (sure.flows.without_context(), guesses.tolist())
        labels.add(db, model, *guessed, TRAINER, labels.PSEUDO, [False] * len(sure))
        labels.forget_pseudo(db, model, limit)
