"""The log of labels: reading and correcting it."""

from fastapi import APIRouter
from sqlalchemy.orm import Session

from flowsift.access.roles import Caller
from flowsift.client import bodies
from flowsift.client import resources as api
from flowsift.flows.errors import NotFound
from flowsift.gateway import views
from flowsift.gateway.deps import Analyst, Ops, Paging, PathId, Services
from flowsift.gateway.filters import Search
from flowsift.store import classes, events, labels, models, reviews, search
from flowsift.store.tables import Label, Model

router = APIRouter(prefix="/models/{model}", tags=["labels"])


@router.get("/labels")
def list_labels(
    model: str,
    services: Services,
    _: Analyst,
    window: Paging,
    wanted: Search,
    history: bool = False,
) -> api.Page[api.Label]:
    """Newest first. With `history`, corrected and withdrawn entries too.

    `address` (also a CIDR range) and `port` match either end of a flow.
    """
    with services.store.read() as db:
        owner = models.get(db, model)
        page = search.find_labels(db, owner, wanted.of(db, owner), history, window)
        return api.Page(items=views.labels(db, owner, page.rows), next=page.next)


@router.put("/labels/{label_id}")
def correct_label(
    model: str, label_id: PathId, body: bodies.Answer, services: Services, caller: Analyst
) -> api.Label:
    """Returns the new entry; the old one stays in the log. Safe to repeat."""
    with services.store.write() as db:
        owner = models.get(db, model)
        old = _editable(db, owner, label_id, caller)
        class_id = classes.named(db, owner, body.label).id
        entry = labels.correct(db, old, class_id, caller.name, body.note)
        return views.labels(db, owner, [entry])[0]


@router.delete("/labels/{label_id}")
def withdraw_label(model: str, label_id: PathId, services: Services, caller: Analyst) -> api.Label:
    """Undoes a label, and puts its review back in the queue. Safe to repeat."""
    with services.store.write() as db:
        owner = models.get(db, model)
        entry = labels.correct(db, _editable(db, owner, label_id, caller), None, caller.name)
        if entry.review_id:
            reviews.reopen(db, entry.review_id)
        return views.labels(db, owner, [entry])[0]


@router.post("/revocations")
def revoke_analyst(
    model: str, body: bodies.Revocation, services: Services, caller: Ops
) -> api.Changed:
    """Withdraws an analyst's labels. Those that they corrected get their earlier class back."""
    with services.store.write() as db:
        owner = models.get(db, model)
        if not (count := labels.revoke(db, owner, body.analyst, caller.name)):
            raise NotFound(f'the model "{model}" has no labels from "{body.analyst}"')
        events.record(db, caller.name, "labels.revoke", owner, analyst=body.analyst, labels=count)
        return api.Changed(labels=count)


@router.delete("/reference")
def retire_reference(model: str, services: Services, caller: Ops) -> api.Changed:
    """The reference's flows become training flows. Import a new one with `holdout`."""
    with services.store.write() as db:
        owner = models.get(db, model)
        count = labels.replace_all(db, owner, Label.holdout.is_(True), caller.name, holdout=False)
        events.record(db, caller.name, "reference.retire", owner, labels=count)
        return api.Changed(labels=count)


def _editable(db: Session, owner: Model, label_id: int, caller: Caller) -> Label:
    label = labels.get(db, owner, label_id)
    # The reference is what protects a model from its analysts' mistakes.
    if label.holdout:
        caller.require("ops")
    return label
