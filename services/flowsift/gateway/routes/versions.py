"""Rounds, candidates, and ops' control of the champion."""

from fastapi import APIRouter

from flowsift.client import bodies
from flowsift.client import resources as api
from flowsift.client.status import ModelStatus
from flowsift.flows.errors import BadInput, Conflict, Unavailable
from flowsift.gateway import views
from flowsift.gateway.deps import Analyst, Backend, Ops, Paging, PathId, Services
from flowsift.gateway.routes.status import model_status
from flowsift.store import champion, heartbeats, models, tables, versions

router = APIRouter(prefix="/models/{model}", tags=["versions"])


@router.post("/rounds", status_code=202)
def request_round(model: str, services: Services, caller: Ops) -> api.Round:
    """Asks the trainer for a round now. Poll the round until its state changes."""
    with services.store.write() as db:
        requested = tables.Round(model_id=models.get(db, model).id)
        if not heartbeats.alive(db, "trainer"):
            raise Unavailable("no trainer is running: start one with `flowsift serve trainer`")
        db.add(requested)
    return get_round(model, requested.id, services, caller)


@router.get("/rounds/{round_id}")
def get_round(model: str, round_id: PathId, services: Services, _: Ops) -> api.Round:
    with services.store.read() as db:
        owner = models.get(db, model)
        row = versions.get_round(db, owner, round_id)
        made = views.candidates(
            db, owner, [versions.get(db, owner, row.version)] if row.version else []
        )
        return api.Round.model_validate({**vars(row), "version": made[0] if made else None})


@router.get("/versions")
def list_versions(
    model: str, services: Services, _: Analyst, window: Paging
) -> api.Page[api.Version]:
    """Every candidate with the gate's answer and evidence, newest first."""
    with services.store.read() as db:
        owner = models.get(db, model)
        page = versions.listed(db, owner, window)
        return api.Page(items=views.candidates(db, owner, page.rows), next=page.next)


@router.get("/moves")
def list_moves(model: str, services: Services, _: Analyst, window: Paging) -> api.Page[api.Move]:
    """Every change of champion, newest first."""
    with services.store.read() as db:
        page = versions.moves(db, models.get(db, model), window)
        return api.Page(items=list(map(api.Move.model_validate, page.rows)), next=page.next)


@router.post("/promote")
def promote(
    model: str, services: Services, caller: Ops, body: bodies.Promotion | None = None
) -> api.Move:
    """Makes a version champion, whatever the gate said."""
    current = champion.reconcile(services.store, services.registry, model)
    with services.store.read() as db:
        challenger = versions.challenger(db, models.get(db, model))
    version = (body and body.version) or (challenger and challenger.version)
    if not version:
        raise Conflict(f'no candidate of "{model}" is waiting: name a version')
    return _move(services, model, version, current, "promote", caller.name)


@router.post("/rollback")
def rollback(
    model: str, services: Services, caller: Ops, body: bodies.Rollback | None = None
) -> api.Move:
    """Goes back to an earlier champion, and pauses automatic promotion until `resume`."""
    current = champion.reconcile(services.store, services.registry, model)
    with services.store.read() as db:
        version = (body and body.version) or versions.predecessor(db, models.get(db, model))
    if not version:
        raise Conflict(f'"{model}" has no earlier champion to go back to')
    return _move(services, model, version, current, "rollback", caller.name)


@router.post("/pause")
def pause(model: str, services: Services, caller: Ops) -> ModelStatus:
    """Rounds go on, but winners wait for `promote`."""
    with services.store.write() as db:
        models.pause(db, models.get(db, model), caller.name, f"paused by {caller.name}")
    return model_status(model, services, caller)


@router.post("/resume")
def resume(model: str, services: Services, caller: Ops) -> ModelStatus:
    """Later winners are promoted again. One that already waits for ops keeps waiting."""
    with services.store.write() as db:
        models.pause(db, models.get(db, model), caller.name, None)
    return model_status(model, services, caller)


def _move(
    services: Backend, model: str, version: int, current: int | None, kind: str, actor: str
) -> api.Move:
    # Here, so that a gateway does not load the kernels until it must.
    from flowsift.registry.download import checked, download

    if version == current:
        raise Conflict(f'version {version} already is the champion of "{model}"')
    with services.store.read() as db:
        owner = models.get(db, model)
        versions.get(db, owner, version)
    try:
        checked(download(services.registry, model, version), owner.schema)
    except BadInput as error:
        raise Conflict(f"version {version} cannot be served: {error}") from None
    moved = champion.move(services.store, services.registry, model, version, current, kind, actor)
    return api.Move.model_validate(moved)
