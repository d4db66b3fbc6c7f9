"""Stores what a watch saw, and decides what goes out. The caller holds the model's write lock,
so all replicas keep one budget."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from hashlib import blake2b

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from flowsift.alerts import budget
from flowsift.alerts.columns import Columns
from flowsift.alerts.rules import Rule, suppressed_by
from flowsift.alerts.watch import Group, Key, Seen
from flowsift.flows.batch import FlowBatch
from flowsift.settings.model import ModelSettings
from flowsift.store import alerts, flows, traffic
from flowsift.store.tables import Alert, Model, Review, Suppression, now

SIGNATURE = "signature"
SIGNATURE_PRIORITY = 0.95
MIN_UNSENT = 1_000
"""The overflow keeps rows for its surest groups: this many, or twice the budget."""


def record(db: Session, model: Model, seen: Seen, settings: ModelSettings) -> None:
    classes: Counter[int] = Counter()
    for class_ids, counts in seen.classes.items():
        classes.update(dict(zip(class_ids, counts.tolist(), strict=True)))
    traffic.add(db, model, seen.probes, classes)
    _count_overflow(db, model, seen.overflow_groups, seen.overflow_flows)
    _count_suppressed(db, seen.suppressed)
    if seen.groups:
        _store_groups(db, model, seen.groups, max(MIN_UNSENT, 2 * settings.alert_budget))
    if seen.signatures:
        _review_signatures(db, model, seen.signatures, settings.signature_reviews)


def decide(
    db: Session,
    model: Model,
    settings: ModelSettings,
    thresholds: Mapping[int, float],
    rules: Sequence[Rule],
    hurry: bool = False,
) -> bool:
    """Sends or holds back the groups that have waited out their delay. True if others wait."""
    pending = db.scalars(alerts.of(model, Alert.state == "pending")).all()
    since = now() - timedelta(seconds=0 if hurry else settings.alert_delay)
    due = [alert for alert in pending if alert.created_at <= since]
    waiting = len(due) < len(pending)
    if due := _not_suppressed(db, model, due, rules):
        for alert in due:
            alert.state, alert.decided_at = "overflow", now()
        sure = [alert for alert in due if alert.confidence >= thresholds.get(alert.version, 0)]
        sure.sort(key=lambda alert: (-alert.confidence, -alert.count))
        sent = alerts.confidences(db, model, *alerts.decided_today("sent"))
        admitted = budget.admit([alert.confidence for alert in sure], sent, settings.alert_budget)
        sequence = alerts.last_sequence(db, model)
        for number, at in enumerate(np.flatnonzero(admitted), sequence + 1):
            sure[at].state, sure[at].sequence, sure[at].updated_at = "sent", number, now()
        alerts.forget_old(db, model)
    return waiting


def _store_groups(db: Session, model: Model, groups: Mapping[Key, Group], room: int) -> None:
    new = {_digest(key): (key, group) for key, group in groups.items()}
    for alert in db.scalars(alerts.of(model, Alert.key.in_(new))):
        _, group = new.pop(alert.key)
        if alert.state == "overflow" and group.confidence > alert.confidence:
            alert.state, alert.version = "pending", group.version
        alert.confidence = max(alert.confidence, group.confidence)
        alert.first_at = min(alert.first_at, _time(group.first))
        alert.last_at = max(alert.last_at, _time(group.last))
        alert.count, alert.updated_at = alert.count + group.count, now()
    if new:
        _add_groups(db, model, _make_room(db, model, new, room))


def _make_room(
    db: Session, model: Model, new: Mapping[int, tuple[Key, Group]], room: int
) -> dict[int, tuple[Key, Group]]:
    """Keeps the surest of the unsent groups, old and new, and counts the rest."""
    unsent = (Alert.model_id == model.id, Alert.state.in_(["pending", "overflow"]))
    stored = db.execute(select(Alert.confidence, Alert.count, Alert.key).where(*unsent))
    ranked = [*stored, *((group.confidence, group.count, key) for key, (_, group) in new.items())]
    ranked.sort(key=lambda entry: entry[:2], reverse=True)
    losers = {key for *_, key in ranked[room:]}
    _count_overflow(db, model, len(losers), sum(count for _, count, _ in ranked[room:]))
    for some in flows.chunks(list(losers - new.keys())):
        alerts.forget(db, model, Alert.key.in_(some))
    return {key: entry for key, entry in new.items() if key not in losers}


def _add_groups(db: Session, model: Model, new: Mapping[int, tuple[Key, Group]]) -> None:
    if not new:
        return
    batch = FlowBatch.concat([g.examples.take(slice(g.row, g.row + 1)) for _, g in new.values()])
    # Stored without its id, which would mark the flow as already reviewed.
    anonymous = FlowBatch(batch.schema, batch.numbers, batch.categories, batch.context)
    stored = zip(flows.add(db, model, anonymous), flows.external_ids(batch), strict=True)
    db.add_all(
        Alert(
            model_id=model.id,
            key=digest,
            class_id=key.class_id,
            version=group.version,
            confidence=group.confidence,
            count=group.count,
            first_at=_time(group.first),
            last_at=_time(group.last),
            token=key.sender.token,
            probe=key.sender.probe,
            flow_id=flow_id,
            external_id=external_id,
        )
        for (digest, (key, group)), (flow_id, external_id) in zip(new.items(), stored, strict=True)
    )


def _not_suppressed(
    db: Session, model: Model, due: Sequence[Alert], rules: Sequence[Rule]
) -> list[Alert]:
    """A suppression also catches the groups that were waiting when it was made."""
    if not (due and rules):
        return list(due)
    class_ids = np.array([alert.class_id for alert in due])
    found = suppressed_by(rules, Columns(alerts.examples(model, due)), class_ids, now().timestamp())
    # One example cannot speak for the ports of a whole group.
    by_port = {rule.id for rule in rules if rule.port is not None}
    kept = []
    for alert, rule in zip(due, found.tolist(), strict=True):
        if rule and (rule not in by_port or alert.count == 1):
            _count_suppressed(db, {rule: alert.count})
            alerts.forget(db, model, Alert.id == alert.id)
        else:
            kept.append(alert)
    return kept


def _review_signatures(
    db: Session, model: Model, signatures: Mapping[str, FlowBatch], most: int
) -> None:
    """One review a day for each of the sensor's signatures."""
    today = (Review.model_id == model.id, Review.created_at > now() - traffic.DAY)
    asked = db.scalars(select(Review).where(*today, Review.reason == SIGNATURE)).all()
    known = {review.flow.context.get(SIGNATURE, "") for review in asked}
    fresh = [flow for text, flow in signatures.items() if text not in known]
    for flow in fresh[: max(most - len(asked), 0)]:
        for flow_id in flows.add(db, model, flow.take(alerts.unasked(db, model, flow))):
            review = Review(model_id=model.id, flow_id=flow_id, reason=SIGNATURE)
            review.priority = SIGNATURE_PRIORITY
            db.add(review)


def _count_overflow(db: Session, model: Model, groups: int, count: int) -> None:
    minute = traffic.this_minute(db, model)
    minute.overflow_groups += groups
    minute.overflow_flows += count


def _count_suppressed(db: Session, counts: Mapping[int, int]) -> None:
    for rule, count in counts.items():
        db.get_one(Suppression, rule).flows += count


def _digest(key: Key) -> int:
    text = repr((*key.sender, *key[1:])).encode()
    return int.from_bytes(blake2b(text, digest_size=8).digest(), signed=True)


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
