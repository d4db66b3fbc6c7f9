"""Moves the alias `champion`, and keeps the store's history in step with MLflow.

The two cannot share a transaction. A move is therefore noted as pending, made, and then confirmed;
after a crash, the alias says which of the two happened.
"""

from sqlalchemy.orm import Session

from flowsift.flows.errors import Conflict
from flowsift.registry.rest import CHAMPION, Registry
from flowsift.store import events, labels, models, versions
from flowsift.store.database import Store
from flowsift.store.tables import Model, Move, Version


class AliasMoved(Conflict):
    """The champion is not the one that the caller reckoned with."""


def reconcile(store: Store, registry: Registry, name: str) -> int | None:
    """Records what happened to the alias behind our back, and returns the champion."""
    with store.lock(f"a change of {name}'s champion"):
        return _reconcile(store, registry, name)


def move(
    store: Store,
    registry: Registry,
    name: str,
    version: int,
    expected: int | None,
    kind: str,
    actor: str,
) -> Move:
    """Makes `version` champion, unless the champion is no longer `expected`."""
    with store.lock(f"a change of {name}'s champion"):
        with store.write() as db:
            model = models.get(db, name)
            if kind == "gate" and model.paused:
                raise AliasMoved(f"promotion was paused meanwhile: {model.paused}")
            moved = Move(
                model_id=model.id, version=version, previous=expected, kind=kind, actor=actor
            )
            moved.pending = True
            db.add(moved)
        # MLflow has no compare-and-set, so the alias is read as late as can be.
        unmoved = registry.aliases(name).get(CHAMPION) == expected
        if unmoved:
            registry.set_alias(name, CHAMPION, version)
        else:
            with store.write() as db:
                db.delete(db.get_one(Move, moved.id))
        _reconcile(store, registry, name)
    if not unmoved:
        raise AliasMoved(f'the champion of "{name}" was changed meanwhile')
    return moved


def _reconcile(store: Store, registry: Registry, name: str) -> int | None:
    alias = registry.aliases(name).get(CHAMPION)
    with store.write() as db:
        model = models.get(db, name)
        for pending in versions.pending_moves(db, model):
            if pending.version == alias:
                _confirm(db, model, pending)
            else:
                db.delete(pending)
        if (known := versions.champion(db, model)) != alias:
            outside = Move(
                model_id=model.id, version=alias, previous=known, kind="outside", actor="MLflow"
            )
            db.add(outside)
            _confirm(db, model, outside)
    return alias


def _confirm(db: Session, model: Model, moved: Move) -> None:
    moved.pending = False
    detail = {"version": moved.version, "previous": moved.previous}
    events.record(db, moved.actor, f"champion.{moved.kind}", model, **detail)
    if moved.version is None:
        models.pause(db, model, moved.actor, "the alias `champion` was deleted in MLflow")
        return
    row = db.get(Version, (model.id, moved.version))
    if row is None:
        # It may have been trained on any label so far.
        row = Version(model_id=model.id, version=moved.version, run_id="", outcome="outside")
        row.reason, row.labels_through = "registered outside flowsift", labels.last_id(db, model)
        db.add(row)
    elif row.outcome not in ("promoted", "outside"):
        row.outcome = "promoted"
        if moved.kind != "gate":
            row.reason = f"promoted by {moved.actor}; the gate had said: {row.reason}"
    if moved.kind == "rollback" or moved.version < (moved.previous or 0):
        # Otherwise the same bad labels would win again.
        why = f"{moved.actor} went back from version {moved.previous} to {moved.version}"
        models.pause(db, model, moved.actor, why)
