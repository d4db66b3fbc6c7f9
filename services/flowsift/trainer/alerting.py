"""Fits a version's alert threshold to the budget, and says when a candidate would flood it."""

import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flowsift.alerts import budget
from flowsift.alerts.columns import Columns
from flowsift.alerts.rules import alarm, rules_of, suppressed_by
from flowsift.bundle import Bundle
from flowsift.flows.batch import FlowBatch
from flowsift.store import alerts, classes, models, traffic, versions
from flowsift.trainer.desk import Desk

REFIT_SECONDS = 60


@dataclass(frozen=True)
class Forecast:
    """Groups in the last day: those the champion raised, and those only this version would."""

    threshold: float
    raised: int
    added: float
    sightings: int


def refit_champion(desk: Desk) -> None:
    """Once a minute, and at once when the budget or the champion changes."""
    with desk.store.read() as db:
        champion, rival = versions.champion(db, desk.model), versions.challenger(db, desk.model)
    state = (champion, desk.settings.alert_budget, time.monotonic() // REFIT_SECONDS)
    if champion and state != desk.fitted:
        _fit(desk, champion, None, keep=rival.version if rival else 0)
        desk.fitted = state


def flood(desk: Desk, version: int, champion: int | None) -> str | None:
    """Fits the candidate's threshold, and returns why it must be held, if it must."""
    forecast = _fit(desk, version, desk.usable(champion), keep=champion or 0)
    allowed = desk.settings.alert_budget
    if forecast is None or forecast.sightings < budget.MIN_SIGHTINGS:
        return None
    if forecast.added <= max(allowed, forecast.raised):
        return None
    return (
        f"it would flood the alert budget of {allowed:,} a day, with about {forecast.added:,.0f} "
        f"groups that the champion calls benign, on top of its {forecast.raised:,}"
    )


def _fit(desk: Desk, version: int, champion: Bundle | None, keep: int) -> Forecast | None:
    with desk.store.read() as db:
        benign = [row.id for row in classes.every(db, desk.model) if row.benign]
        if not benign:
            return None
        recent, (flows, unlisted, _) = (
            alerts.recent(db, desk.model),
            traffic.last_day(db, desk.model),
        )
    if (bundle := desk.usable(version)) is None:
        return None
    known = _alarm(bundle, alerts.examples(desk.model, recent), benign)
    sure, groups = _new_groups(desk, bundle, champion, benign, flows)
    weights = np.append(np.ones(len(known)), groups)
    threshold = budget.fit_threshold(np.append(known, sure), weights, desk.settings.alert_budget)
    with desk.store.write() as db:
        alerts.set_threshold(db, models.get(db, desk.name), version, threshold, keep)
    return Forecast(threshold, len(recent) + unlisted, float(groups.sum()), len(groups))


def _new_groups(
    desk: Desk, bundle: Bundle, champion: Bundle | None, benign: list[int], flows: int
) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Shadow-scores a uniform sample: the alerts that only `bundle` raises, and their weights."""
    pool = desk.pool() if champion else None
    if champion is None or pool is None or not len(pool):
        return np.empty(0, np.float32), np.empty(0)
    sample = pool.sample(desk.settings.lane_size - 1)
    with desk.store.read() as db:
        rules = rules_of(alerts.suppressions(db)[desk.model.id])
    sure, said = _alarm(bundle, sample.flows, benign), bundle.classify(sample.flows)
    new = (sure >= desk.settings.alert_threshold) & np.isin(champion.classify(sample.flows), benign)
    new &= suppressed_by(rules, Columns(sample.flows), said, time.time()) == 0
    columns = Columns(sample.flows.take(new))
    ends = (columns.text(role).tolist() for role in ("source", "destination"))
    keys = list(zip(said[new].tolist(), *ends, strict=True))
    return sure[new], budget.groups_behind(keys, sample.counts[new] * flows / sample.counts.sum())


def _alarm(bundle: Bundle, flows: FlowBatch, benign: list[int]) -> NDArray[np.float32]:
    prediction = bundle.predict(flows)
    return alarm(prediction.probabilities, prediction.labels, ~np.isin(bundle.class_ids, benign))
