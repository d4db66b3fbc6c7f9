"""Answers ReadAlerts. Unlike Predict, it waits for the database."""

import time
from datetime import UTC, datetime

import orjson

from flowsift.access.roles import Caller
from flowsift.alerts.ecs import alert_events, overflow_event
from flowsift.flows.errors import BadInput, Conflict
from flowsift.inference.served import Served
from flowsift.inference.writer import write_alerts
from flowsift.settings.home import Home
from flowsift.store import alerts, classes, heartbeats, models
from flowsift.store.database import Store
from flowsift.store.tables import Alert
from flowsift.v1 import inference_pb2 as pb

PAGE = 500
OTHERS_DRAIN_SECONDS = 1.5


def read_alerts(
    store: Store, served: Served, request: pb.ReadAlertsRequest, caller: Caller
) -> pb.ReadAlertsResponse:
    if not 0 <= request.since < 2**33 or request.after >= 2**31:
        raise BadInput("`since` must be a Unix time, and `after` the cursor of an earlier response")
    if request.flush:
        with store.read() as db:
            replicas = len(heartbeats.alive(db, "inference"))
        time.sleep(OTHERS_DRAIN_SECONDS * (replicas > 1))
        write_alerts(store, served, hurry=True)
    since = datetime.fromtimestamp(request.since, UTC)
    where = [Alert.sequence > request.after, Alert.updated_at >= since]
    where += [Alert.probe == probe_name(request.probe)] if request.probe else []
    where += [Alert.token == caller.name] if caller.role == "probe" else []
    gateway = served.settings.gateway_url.rstrip("/") or Home.default().address("gateway") or ""
    with store.read() as db:
        model = models.get(db, request.model)
        if not any(row.benign for row in classes.every(db, model)):
            raise Conflict(
                f'"{model.name}" names no benign class, so it raises no alerts. '
                f"Run `flowsift configure --model {model.name} --benign CLASS`"
            )
        groups = db.scalars(alerts.of(model, *where).order_by(Alert.sequence).limit(PAGE)).all()
        events = alert_events(model, groups, classes.current_names(db, model), gateway)
        held, flows = alerts.overflow(db, model)
    overflow = overflow_event(model, served.settings.alert_budget, held, flows)
    return pb.ReadAlertsResponse(
        events=[orjson.dumps(event).decode() for event in events],
        cursor=max([request.after, *(group.sequence or 0 for group in groups)]),
        time=time.time(),
        overflow_groups=held,
        overflow_event=orjson.dumps(overflow).decode(),
    )


def probe_name(text: str) -> str:
    """As the store keeps it."""
    return text[:200].replace("\0", "")
