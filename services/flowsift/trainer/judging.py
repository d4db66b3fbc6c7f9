"""Takes the waiting candidate to the gate, and carries out the answer."""

import logging
from contextlib import suppress

from flowsift.bundle import Bundle
from flowsift.learning.gate import Decision, draw_duel, judge
from flowsift.learning.labels import Knowledge, Reason
from flowsift.scoring.pool import Pool
from flowsift.store import champion as alias
from flowsift.store import labels, models, reviews, tables, versions
from flowsift.trainer import alerting, queue
from flowsift.trainer.desk import TRAINER, Desk

log = logging.getLogger(__name__)


def advance(desk: Desk) -> None:
    """Does nothing unless a candidate waits, its duel is answered, and something is new."""
    with desk.store.read() as db:
        row = versions.newest(db, desk.model, "waiting")
        if row is None:
            return
        seen = (row.version, labels.last_id(db, desk.model), models.get(db, desk.name).flows_seen)
        state = (*seen, versions.champion(db, desk.model), desk.settings)
    if state == desk.judged or any(r.reason == Reason.DUEL for r in desk.waiting().open):
        return
    # Ops moved the alias meanwhile: the next turn judges against their choice.
    with suppress(alias.AliasMoved):
        _judge(desk, row)
        desk.judged = state


def _judge(desk: Desk, row: tables.Version) -> None:
    current = alias.reconcile(desk.store, desk.registry, desk.name)
    if current == row.version:
        return None
    (knowledge, entries), pool = desk.knowledge(), desk.pool()
    candidate, champion = desk.contender(row.version, entries), desk.contender(current, entries)
    if candidate is None:
        return _settle(desk, row, "rejected", "its files in MLflow are missing or damaged", None)
    if current and champion is None:
        return _settle(desk, row, "waiting", "the champion cannot be read, to compare it", None)
    with desk.store.read() as db:
        best = versions.best(db, desk.model)
        before = db.get(tables.Version, (desk.model.id, row.version - 1))
    seed = desk.seed(len(knowledge.answers))
    rivals, earlier = (champion, desk.usable(best)), before.evidence if before else None
    decision = judge(candidate, *rivals, knowledge, desk.settings, pool, earlier)
    outcome, reason = str(decision.outcome), decision.reason
    if outcome == "waiting" and pool is not None:
        rival = champion.bundle if champion else None
        _queue_duel(desk, pool, candidate.bundle, rival, knowledge, decision.missing, seed)
    if outcome == "promoted":
        floods = alerting.flood(desk, row.version, current)
        if hold := floods or _why_held(desk):
            outcome, reason = "approved", f"{reason}. It waits for `flowsift promote`: {hold}"
        else:
            # The evidence first: a crash after the move must not leave a champion without any.
            _store(desk, row, "waiting", reason, decision)
            alias.move(desk.store, desk.registry, desk.name, row.version, current, "gate", TRAINER)
    return _settle(desk, row, outcome, reason, decision)


def _why_held(desk: Desk) -> str | None:
    with desk.store.read() as db:
        model = models.get(db, desk.name)
    return model.paused if models.settings_of(model).auto_promote else "automatic promotion is off"


def _queue_duel(
    desk: Desk,
    pool: Pool,
    candidate: Bundle,
    champion: Bundle | None,
    knowledge: Knowledge,
    count: int,
    seed: int,
) -> None:
    rows = draw_duel(pool, candidate, champion, knowledge, desk.waiting().flows, count, seed)
    asked = queue.Questions(
        pool.take(rows), Reason.DUEL, 1.0, pool.counts[rows], [None] * len(rows)
    )
    with desk.store.write() as db:
        queue.add(db, models.get(db, desk.name), asked)


def _settle(
    desk: Desk, row: tables.Version, outcome: str, reason: str, decision: Decision | None
) -> None:
    from flowsift.registry.publish import log_decision

    if (outcome, reason) == (row.outcome, row.reason):
        return
    _store(desk, row, outcome, reason, decision)
    log.info("%s: version %d is %s: %s", desk.name, row.version, outcome, reason)
    if decision:
        scores = (decision.evidence.get("reference") or {}).get("candidate") or {}
        metrics = {key: value for key, value in scores.items() if isinstance(value, float)}
        log_decision(
            desk.name, row.version, row.run_id, outcome, reason, metrics, decision.evidence
        )


def _store(
    desk: Desk, row: tables.Version, outcome: str, reason: str, decision: Decision | None
) -> None:
    with desk.store.write() as db:
        model = models.get(db, desk.name)
        stored = versions.get(db, model, row.version)
        # Unless ops promoted it meanwhile.
        if stored.outcome == "waiting":
            stored.outcome, stored.reason = outcome, reason
        if decision:
            stored.evidence, stored.is_best = decision.evidence, decision.is_best
        if outcome != "waiting":
            reviews.expire(db, model, tables.Review.reason == Reason.DUEL)
