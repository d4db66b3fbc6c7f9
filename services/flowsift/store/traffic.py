"""How many flows each model has had of late, of which classes, and from which probes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from flowsift.store.tables import Model, Probe, Traffic, now

DAY = timedelta(days=1)
MAX_PROBES = 1_000
FORGET_PROBES = timedelta(days=30)


def this_minute(db: Session, model: Model) -> Traffic:
    minute = now().replace(second=0, microsecond=0)
    if row := db.get(Traffic, (model.id, minute)):
        return row
    db.execute(delete(Traffic).where(Traffic.model_id == model.id, Traffic.minute < minute - DAY))
    db.execute(
        delete(Probe).where(Probe.model_id == model.id, Probe.seen_at < now() - FORGET_PROBES)
    )
    row = Traffic(model_id=model.id, minute=minute, flows=0, classes={})
    row.overflow_groups = row.overflow_flows = 0
    db.add(row)
    return row


def add(db: Session, model: Model, senders: Mapping[str, int], classes: Mapping[int, int]) -> None:
    row = this_minute(db, model)
    row.flows += sum(senders.values())
    row.classes = Counter(row.classes) + Counter({str(key): n for key, n in classes.items()})
    for name, flows in senders.items():
        probe = db.get(Probe, (model.id, name))
        if probe is None and len(probes(db, model)) < MAX_PROBES:
            db.add(probe := Probe(model_id=model.id, name=name, flows=0, seen_at=now()))
        if probe:
            probe.flows, probe.seen_at = probe.flows + flows, now()


def probes(db: Session, model: Model) -> Sequence[Probe]:
    return db.scalars(select(Probe).where(Probe.model_id == model.id).order_by(Probe.name)).all()


def last_day(db: Session, model: Model) -> tuple[int, int, int]:
    """Flows; and the overflow's groups and flows that have no row of their own."""
    query = select(
        func.sum(Traffic.flows), func.sum(Traffic.overflow_groups), func.sum(Traffic.overflow_flows)
    ).where(Traffic.model_id == model.id)
    flows, groups, overflow = db.execute(query.where(Traffic.minute > now() - DAY)).one()
    return int(flows or 0), int(groups or 0), int(overflow or 0)


def last_hour(db: Session, model: Model) -> tuple[float, Counter[int]]:
    """Flows a second since the minute before this one began, and the hour's verdicts by class."""
    query = select(Traffic).where(Traffic.model_id == model.id)
    rows = db.scalars(query.where(Traffic.minute > now() - timedelta(hours=1))).all()
    start = now().replace(second=0, microsecond=0) - timedelta(minutes=1)
    rate = sum(row.flows for row in rows if row.minute >= start) / (now() - start).total_seconds()
    classes: Counter[int] = Counter()
    for row in rows:
        classes.update({int(key): count for key, count in row.classes.items()})
    return rate, classes
