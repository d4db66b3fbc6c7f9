"""Alert groups, their thresholds, and suppressions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Select, delete, func, select
from sqlalchemy.orm import Session

from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import NotFound
from flowsift.flows.schema import Schema
from flowsift.flows.text import TextColumn
from flowsift.store import flows, traffic
from flowsift.store.tables import Alert, AlertThreshold, Flow, Label, Model, Suppression, now
from flowsift.store.traffic import DAY

KEEP_SENT = timedelta(days=90)


def of(model: Model, *where: ColumnElement[bool]) -> Select[Alert]:
    return select(Alert).where(Alert.model_id == model.id, *where)


def get(db: Session, model: Model, alert_id: int) -> Alert:
    if alert := db.scalar(of(model, Alert.id == alert_id)):
        return alert
    raise NotFound(f'the model "{model.name}" has no alert {alert_id}')


def decided_today(state: str) -> tuple[ColumnElement[bool], ...]:
    return Alert.state == state, Alert.decided_at > now() - DAY


def with_context(schema: Schema, rows: Sequence[Flow]) -> FlowBatch:
    names = dict.fromkeys(name for row in rows for name in row.context)
    context = {name: TextColumn.of(row.context.get(name) for row in rows) for name in names}
    return replace(flows.batch_of(schema, rows), context=context)


def examples(model: Model, groups: Sequence[Alert]) -> FlowBatch:
    return with_context(model.schema, [alert.flow for alert in groups])


def unasked(db: Session, model: Model, offered: FlowBatch) -> NDArray[np.bool_]:
    """Which flows have no id under which one was reviewed or labelled before."""
    ids = flows.external_ids(offered)
    known = flows.known_ids(db, model, list(filter(None, ids)))
    return np.array([flow_id not in known for flow_id in ids], np.bool_)


def confidences(db: Session, model: Model, *where: ColumnElement[bool]) -> Sequence[float]:
    return db.scalars(select(Alert.confidence).where(Alert.model_id == model.id, *where)).all()


def recent(db: Session, model: Model) -> Sequence[Alert]:
    """The last day's groups, whatever became of them."""
    kinds = ((Alert.state == "pending",), decided_today("sent"), decided_today("overflow"))
    return [alert for where in kinds for alert in db.scalars(of(model, *where))]


def overflow(db: Session, model: Model) -> tuple[int, int]:
    """Groups and flows that the budget kept back in the last day."""
    query = select(func.count(), func.sum(Alert.count)).where(Alert.model_id == model.id)
    groups, count = db.execute(query.where(*decided_today("overflow"))).one()
    _, more_groups, more_flows = traffic.last_day(db, model)
    return groups + more_groups, int(count or 0) + more_flows


def last_sequence(db: Session, model: Model) -> int:
    return db.scalar(select(func.max(Alert.sequence)).where(Alert.model_id == model.id)) or 0


def forget(db: Session, model: Model, *where: ColumnElement[bool]) -> None:
    """A labelled example stays, with its label."""
    deleted = delete(Alert).where(Alert.model_id == model.id, *where).returning(Alert.flow_id)
    flows.forget_unused(db, db.scalars(deleted).all())


def forget_old(db: Session, model: Model) -> None:
    forget(db, model, Alert.state == "overflow", Alert.decided_at < now() - DAY)
    # The newest stays, since readers' cursors count on from its sequence.
    old = (Alert.decided_at < now() - KEEP_SENT, Alert.sequence < last_sequence(db, model))
    forget(db, model, Alert.state == "sent", *old)


def marks(db: Session, alerts: Sequence[Alert]) -> dict[int, Label]:
    """By flow id, the newest entry that stands for each example. It may be one that withdraws."""
    query = select(Label).where(Label.flow_id.in_([alert.flow_id for alert in alerts]))
    entries = sorted(db.scalars(query), key=lambda label: label.id)
    return {label.flow_id: label for label in entries if label.replaced_by is None}


def thresholds(db: Session) -> defaultdict[int, dict[int, float]]:
    """By model id and version."""
    found = defaultdict[int, dict[int, float]](dict)
    for row in db.scalars(select(AlertThreshold)):
        found[row.model_id][row.version] = row.threshold
    return found


def set_threshold(db: Session, model: Model, version: int, threshold: float, keep: int) -> None:
    """Of other versions, only `keep` keeps its own: an old fit says nothing of today's traffic."""
    db.execute(
        delete(AlertThreshold).where(
            AlertThreshold.model_id == model.id,
            AlertThreshold.version.not_in([version, keep]),
        )
    )
    db.merge(AlertThreshold(model_id=model.id, version=version, threshold=threshold))


def suppressions(db: Session) -> defaultdict[int, list[Suppression]]:
    """Those in force, by model id."""
    found = defaultdict[int, list[Suppression]](list)
    query = select(Suppression).where(Suppression.expires_at > now())
    for row in db.scalars(query.order_by(Suppression.id)):
        found[row.model_id].append(row)
    return found
