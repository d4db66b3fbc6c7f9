"""Alert groups, what analysts say of them, suppressions, and requests for review."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Literal

from fastapi import APIRouter, Request
from sqlalchemy import select
from sqlalchemy.orm import Session

from flowsift.alerts.ecs import alert_events
from flowsift.client import alerts as api
from flowsift.client.resources import Page
from flowsift.flows.errors import BadInput, NotFound, TooLarge
from flowsift.flows.records import from_records
from flowsift.gateway import views
from flowsift.gateway.deps import Analyst, Paging, PathId, Services, Text
from flowsift.learning.labels import Reason
from flowsift.store import alerts, classes, endpoints, events, flows, labels, models
from flowsift.store.paging import newest_first
from flowsift.store.tables import Alert, Class, Label, Model, Review, Suppression, now

router = APIRouter(prefix="/models/{model}", tags=["alerts"])
MAX_SUPPRESSIONS = 500


@router.get("/alerts")
def list_alerts(
    model: str,
    request: Request,
    services: Services,
    _: Analyst,
    window: Paging,
    state: Literal["sent", "overflow", "pending"] = "sent",
    label: Text = None,
) -> Page[api.Alert]:
    """Newest first."""
    with services.store.read() as db:
        owner = models.get(db, model)
        where = [Alert.class_id == classes.named(db, owner, label).id] if label else []
        page = newest_first(db, alerts.of(owner, Alert.state == state, *where), Alert.id, window)
        return Page(items=_views(db, owner, page.rows, request), next=page.next)


@router.get("/alerts/{alert_id}")
def get_alert(
    model: str, alert_id: PathId, request: Request, services: Services, _: Analyst
) -> api.Alert:
    with services.store.read() as db:
        owner = models.get(db, model)
        return _views(db, owner, [alerts.get(db, owner, alert_id)], request)[0]


@router.put("/alerts/{alert_id}/mark")
def mark_alert(
    model: str,
    alert_id: PathId,
    body: api.Mark,
    request: Request,
    services: Services,
    caller: Analyst,
) -> api.Alert:
    """Labels the group's example. Safe to repeat; another answer is a correction."""
    with services.store.write() as db:
        owner = models.get(db, model)
        alert = alerts.get(db, owner, alert_id)
        class_id = _marked_class(db, owner, alert, body).id
        if earlier := alerts.marks(db, [alert]).get(alert.flow_id):
            labels.correct(db, earlier, class_id, caller.name, body.note)
        else:
            label = Label(model_id=owner.id, flow_id=alert.flow_id, class_id=class_id)
            label.analyst = label.actor = caller.name
            label.reason, label.note = "alert", body.note
            db.add(label)
        return _views(db, owner, [alert], request)[0]


@router.get("/suppressions")
def list_suppressions(
    model: str, services: Services, _: Analyst, window: Paging, expired: bool = False
) -> Page[api.Suppression]:
    """Those in force, newest first. With `expired`, all that there have been."""
    with services.store.read() as db:
        owner = models.get(db, model)
        query = select(Suppression).where(Suppression.model_id == owner.id)
        query = query if expired else query.where(Suppression.expires_at > now())
        page = newest_first(db, query, Suppression.id, window)
        return Page(items=_suppressions(db, owner, page.rows), next=page.next)


@router.post("/suppressions", status_code=201)
def suppress(
    model: str, body: api.NewSuppression, services: Services, caller: Analyst
) -> api.Suppression:
    """Silences alerts within a second or two. Verdicts, reviews and training are unchanged."""
    if not (body.source or body.destination or body.label or body.port is not None):
        raise BadInput("a suppression needs a source, a destination, a port or a label")
    for addresses in filter(None, [body.source, body.destination]):
        endpoints.address_range(addresses)
    with services.store.write() as db:
        owner = models.get(db, model)
        if len(alerts.suppressions(db)[owner.id]) >= MAX_SUPPRESSIONS:
            raise TooLarge(f"a model has at most {MAX_SUPPRESSIONS} suppressions in force")
        row = Suppression(**body.model_dump(exclude={"label", "days"}), model_id=owner.id)
        row.class_id = classes.named(db, owner, body.label).id if body.label else None
        row.created_by, row.expires_at = caller.name, now() + timedelta(days=body.days)
        db.add(row)
        db.flush()
        events.record(db, caller.name, "alerts.suppress", owner, id=row.id, **body.model_dump())
        return _suppressions(db, owner, [row])[0]


@router.delete("/suppressions/{suppression_id}")
def lift_suppression(
    model: str, suppression_id: PathId, services: Services, caller: Analyst
) -> api.Suppression:
    """Makes it expire now."""
    with services.store.write() as db:
        owner, row = models.get(db, model), db.get(Suppression, suppression_id)
        if row is None or row.model_id != owner.id:
            raise NotFound(f'the model "{model}" has no suppression {suppression_id}')
        row.expires_at = min(row.expires_at, now())
        events.record(db, caller.name, "alerts.unsuppress", owner, id=row.id)
        return _suppressions(db, owner, [row])[0]


@router.post("/requests", tags=["reviews"])
def request_reviews(
    model: str, body: api.ReviewRequests, services: Services, _: Analyst
) -> api.Requested:
    """Puts flows near the head of the queue. One whose id the model knows is not added again."""
    with services.store.write() as db:
        owner = models.get(db, model)
        offered = from_records(
            [flow.features for flow in body.flows],
            [flow.context for flow in body.flows],
            [flow.id for flow in body.flows],
            categories=owner.categories,
        )
        offered = offered.strictly(owner.schema)
        added = flows.add(db, owner, offered.take(alerts.unasked(db, owner, offered)))
        db.add_all(
            Review(model_id=owner.id, flow_id=flow_id, reason=Reason.REQUESTED, priority=0.98)
            for flow_id in added
        )
        return api.Requested(added=len(added), known=len(offered) - len(added))


def _marked_class(db: Session, owner: Model, alert: Alert, mark: api.Mark) -> Class:
    benign = [row.name for row in classes.every(db, owner) if row.benign]
    if not (mark.true or mark.label or len(benign) == 1):
        raise BadInput(f"say in `label` which benign class it is: {', '.join(benign) or 'none'}")
    own = classes.current_names(db, owner)[alert.class_id]
    chosen = classes.named(db, owner, mark.label or (own if mark.true else benign[0]))
    if chosen.benign == mark.true:
        kind = "benign" if chosen.benign else "not benign"
        raise BadInput(
            f'"{chosen.name}" is {kind}, so the alert cannot be {str(mark.true).lower()}'
        )
    return chosen


def _views(db: Session, owner: Model, rows: Sequence[Alert], request: Request) -> list[api.Alert]:
    names, marks = classes.current_names(db, owner), alerts.marks(db, rows)
    attacks = {row.id: not row.benign for row in classes.every(db, owner)}
    gateway = (models.settings_of(owner).gateway_url or str(request.base_url)).rstrip("/")
    examples = views.flows(owner, [row.flow for row in rows])
    return [
        api.Alert.model_validate(
            vars(row)
            | {"label": names[row.class_id], "event": event}
            | {"flow": flow.model_copy(update={"external_id": row.external_id})}
            | {
                "marked": attacks.get(mark.class_id or 0)
                if (mark := marks.get(row.flow_id))
                else None
            }
        )
        for row, flow, event in zip(
            rows, examples, alert_events(owner, rows, names, gateway), strict=True
        )
    ]


def _suppressions(db: Session, owner: Model, rows: Sequence[Suppression]) -> list[api.Suppression]:
    names = classes.current_names(db, owner)
    return [
        api.Suppression.model_validate(vars(row) | {"label": names.get(row.class_id or 0)})
        for row in rows
    ]
