"""A model's figures for people: its queue, its champions' progress, and its analysts' work."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from flowsift.client import insight as api
from flowsift.flows.schema import fold
from flowsift.learning.budget import TimeBudget
from flowsift.store import classes, models, reviews, workload
from flowsift.store.tables import Class, Model, Move, Version, now

MILESTONES = 40
DAY = timedelta(days=1)
BREAK_SECONDS = 600
"""A longer gap between two answers is a break, and says nothing about pace."""


def overview(db: Session, model: Model) -> api.Overview:
    names = classes.current_names(db, model)
    work = workload.by_analyst(db, model, now() - 7 * DAY)
    analysts = [_analyst(name, done, names) for name, done in work.items()]
    settings, waiting = models.settings_of(model), workload.waiting_by_reason(db, model)
    budget = TimeBudget.of(settings)
    return api.Overview(
        queue=api.QueueLoad(
            waiting=sum(waiting.values()),
            leased=reviews.count_leased(db, model),
            by_reason=waiting,
            capacity=budget.capacity if budget else settings.queue_size,
            answered=sum(analyst.today for analyst in analysts),
            budget=budget.per_day if budget else None,
        ),
        progress=_progress(db, model, names),
        analysts=sorted(analysts, key=lambda analyst: -analyst.answers),
    )


def _analyst(name: str, work: workload.Work, names: Mapping[int, str]) -> api.AnalystWork:
    def agreed(pairs: Sequence[tuple[int, int]]) -> api.Share:
        return api.Share(hits=sum(names[a] == names[b] for a, b in pairs), of=len(pairs))

    times = np.array([at.timestamp() for at in work.times])
    gaps = -np.diff(times)
    # The answers of one group are stored milliseconds apart, and were one decision.
    gaps = gaps[(gaps > 0.1) & (gaps < BREAK_SECONDS)]
    return api.AnalystWork(
        name=name,
        answers=len(times),
        today=int((times > (now() - DAY).timestamp()).sum()),
        seconds=float(np.median(gaps)) if len(gaps) else None,
        last=work.times[0],
        with_others=agreed(work.beside_others),
        with_model=agreed(work.beside_model),
    )


def _progress(db: Session, model: Model, names: Mapping[int, str]) -> list[api.Milestone]:
    served = select(Move.version).where(Move.model_id == model.id, ~Move.pending).distinct()
    numbers = sorted(filter(None, db.scalars(served)))
    picks = np.linspace(0, len(numbers) - 1, min(len(numbers), MILESTONES)).round().astype(int)
    query = select(Version).where(Version.model_id == model.id).order_by(Version.version)
    rows = db.scalars(query.where(Version.version.in_([numbers[at] for at in picks])))
    # Evidence has the names of its day, and a former name still leads to its class.
    known = db.scalars(select(Class).where(Class.model_id == model.id)).all()
    today = {row.folded: names[row.id] for row in known}
    benign = {row.name for row in known if row.benign and not row.merged_into}
    return [found for row in rows if (found := _milestone(row, today, benign))]


def _milestone(row: Version, today: Mapping[str, str], benign: set[str]) -> api.Milestone | None:
    matrix = ((row.evidence.get("reference") or {}).get("candidate") or {}).get("confusion")
    if not matrix:
        return None
    named = np.array([today.get(fold(name), name) for name in matrix["classes"]])
    counts, attack = np.array(matrix["counts"]), ~np.isin(named, list(benign))
    recall = {
        name: api.Share(hits=counts[np.ix_(rows, rows)].sum(), of=counts[rows].sum())
        for name in dict.fromkeys(named.tolist())
        if counts[rows := named == name].any()
    }
    alerts = api.Share(hits=counts[np.ix_(attack, attack)].sum(), of=counts[:, attack].sum())
    return api.Milestone(
        version=row.version,
        labels=row.labels,
        recall=recall,
        alert_precision=alerts if benign else None,
    )
