"""Models, their settings and their classes."""

from fastapi import APIRouter

from flowsift.client import bodies
from flowsift.client import resources as api
from flowsift.flows.schema import Schema
from flowsift.gateway import views
from flowsift.gateway.deps import Analyst, Ops, Paging, PathId, Services
from flowsift.store import classes, labels, models

router = APIRouter(tags=["models"])


@router.get("/models")
def list_models(services: Services, caller: Analyst, window: Paging) -> api.Page[api.Model]:
    """By name."""
    with services.store.read() as db:
        after = window.after or ""
        rows = [row for row in models.every(db) if caller.reaches(row.name) and row.name > after]
        items = [views.model(db, row) for row in rows[: window.limit]]
    return api.Page(items=items, next=items[-1].name if len(rows) > len(items) else None)


@router.post("/models")
def ensure_model(body: bodies.NewModel, services: Services, caller: Ops) -> api.Model:
    """Creates the model unless it exists."""
    caller.require("ops", body.name)
    schema = Schema.of(body.features, body.exporter, body.feature_set)
    models.ensure(services.store, body.name, schema, services.settings.preset, caller.name)
    return get_model(body.name, services, caller)


@router.get("/models/{model}")
def get_model(model: str, services: Services, _: Analyst) -> api.Model:
    with services.store.read() as db:
        return views.model(db, models.get(db, model))


@router.patch("/models/{model}/settings")
def change_settings(
    model: str, body: bodies.SettingsChange, services: Services, caller: Ops
) -> api.Model:
    """The services follow within a second."""
    with services.store.write() as db:
        row = models.get(db, model)
        models.configure(db, row, caller.name, body.preset, body.set, body.unset)
        return views.model(db, row)


@router.get("/models/{model}/classes")
def list_classes(model: str, services: Services, _: Analyst) -> api.Page[api.CountedClass]:
    with services.store.read() as db:
        owner = models.get(db, model)
        counts = labels.class_counts(db, owner)
        items = [
            api.CountedClass.model_validate(
                vars(row) | {"labels": counts[row.id, False], "reference": counts[row.id, True]}
            )
            for row in classes.every(db, owner)
        ]
    return api.Page(items=items, next=None)


@router.post("/models/{model}/classes")
def add_class(model: str, body: bodies.NewClass, services: Services, caller: Analyst) -> api.Class:
    """A class of that name, in any case, is returned unchanged. Only ops may call one benign."""
    if body.benign:
        caller.require("ops")
    with services.store.write() as db:
        added = classes.ensure(db, models.get(db, model), body.name, caller.name, body.benign)
        return api.Class.model_validate(added)


@router.patch("/models/{model}/classes/{class_id}")
def change_class(
    model: str, class_id: PathId, body: bodies.ClassChange, services: Services, caller: Analyst
) -> api.Class:
    """A former name still leads to the class. Only ops may change `benign`."""
    with services.store.write() as db:
        owner = models.get(db, model)
        row = classes.get(db, owner, class_id)
        if body.name not in (None, row.name):
            classes.rename(db, owner, row, str(body.name), caller.name)
        if body.benign not in (None, row.benign):
            caller.require("ops")
            classes.mark_benign(db, owner, row, bool(body.benign), caller.name)
        return api.Class.model_validate(row)


@router.post("/models/{model}/classes/{class_id}/merge")
def merge_class(
    model: str, class_id: PathId, body: bodies.Merge, services: Services, caller: Analyst
) -> api.Changed:
    """Relabels the class's flows. Verdicts follow with the next champion."""
    with services.store.write() as db:
        owner = models.get(db, model)
        merged, into = (classes.get(db, owner, key) for key in (class_id, body.into))
        return api.Changed(labels=classes.merge(db, owner, merged, into, caller.name))
