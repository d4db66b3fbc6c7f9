"""Keeps a model's drift, live figures and analysts' reliability ready for `status`."""

import time

import numpy as np

from flowsift.learning import health
from flowsift.store import labels, models, traffic
from flowsift.store.tables import HealthMemory
from flowsift.trainer.desk import Desk

DUTY = 0.01


def refresh(desk: Desk) -> None:
    """When labels or flows have come, and for at most a hundredth of the time."""
    if time.monotonic() < desk.reporting_at:
        return
    started = time.thread_time()
    with desk.store.read() as db:
        state = (labels.last_id(db, desk.model), desk.model.flows_seen)
        if state == desk.reported or not desk.model.flows_seen:
            return
        noted, flows = db.get(HealthMemory, desk.model.id), traffic.last_day(db, desk.model)[0]
    knowledge, entries = desk.knowledge()
    report = health.report(noted.data if noted else {}, knowledge, flows)
    names = np.unique(entries.analysts)
    for analyst in report["analysts"]:
        analyst["name"] = str(names[analyst.pop("id")])
    with desk.store.write() as db:
        models.get(db, desk.name).health = report
    desk.reported = state
    desk.reporting_at = time.monotonic() + min((time.thread_time() - started) / DUTY, 600)
