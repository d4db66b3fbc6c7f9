"""Models and their settings."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from flowsift.flows.errors import BadInput, Conflict, NotFound, TooLarge
from flowsift.flows.schema import Schema
from flowsift.settings.model import ModelSettings, model_settings
from flowsift.store import events
from flowsift.store.database import Store
from flowsift.store.tables import Model, now

MAX_MODELS = 1_000
# It has to be safe in a URL, a file name and `models:/NAME@champion`.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


def every(db: Session) -> Sequence[Model]:
    return sorted(db.scalars(select(Model)), key=lambda model: model.name)


def find(db: Session, name: str) -> Model | None:
    query = select(Model).where(Model.name == name)
    if db.connection().get_execution_options().get("writes"):
        # Writers of one model take turns: ids follow commit order, and no review is leased twice.
        query = query.with_for_update(key_share=True)
    return db.scalar(query) if _NAME.fullmatch(name) else None


def get(db: Session, name: str) -> Model:
    if (model := find(db, name)) is None:
        raise no_such_model(name)
    return model


def no_such_model(name: str) -> NotFound:
    return NotFound(
        f'there is no model "{name[:80]}". `flowsift import`, `flowsift probe` and EnsureModel '
        "create one"
    )


def ensure(store: Store, name: str, schema: Schema, preset: str, actor: str) -> tuple[Model, bool]:
    """The model, and whether this call created it. An existing one must fit `schema`."""
    if not _NAME.fullmatch(name):
        raise BadInput(
            f'"{name[:80]}" cannot name a model: use up to 64 letters, digits, "_", "." and "-"'
        )
    schema.check()
    with store.lock("creating a model"), store.write() as db:
        if model := find(db, name):
            require_fit(name, model.schema, schema)
            return model, False
        if db.scalars(select(func.count(Model.id))).one() >= MAX_MODELS:
            raise TooLarge(f"a deployment holds at most {MAX_MODELS:,} models")
        model = Model(
            name=name,
            numbers=list(schema.numbers),
            categories=list(schema.categories),
            exporter=schema.exporter,
            feature_set=schema.feature_set,
            preset=preset,
        )
        db.add(model)
        events.record(db, actor, "model.create", model)
        return model, True


def require_fit(name: str, schema: Schema, offered: Schema) -> None:
    try:
        schema.positions_in(offered)
    except BadInput as error:
        raise Conflict(f'"{name}" exists, and {error}') from None


def settings_of(model: Model) -> ModelSettings:
    return model_settings(model.preset, model.overrides_in_force)


def configure(
    db: Session,
    model: Model,
    actor: str,
    preset: str | None,
    changes: Mapping[str, Any],
    unset: Sequence[str],
) -> None:
    if unknown := set(unset) - set(ModelSettings.model_fields):
        raise BadInput(f'there is no setting "{min(unknown)}"')
    overrides = {k: v for k, v in {**model.overrides, **changes}.items() if k not in unset}
    checked = model_settings(preset or model.preset, overrides).model_dump(mode="json")
    model.preset = preset or model.preset
    model.overrides = {key: checked[key] for key in overrides}
    model.adapted_threshold = None
    events.record(db, actor, "model.configure", model, preset=model.preset, set=model.overrides)


def pause(db: Session, model: Model, actor: str, why: str | None) -> None:
    """Pauses automatic promotion, or resumes it when `why` is None."""
    model.paused, model.paused_at = why, (model.paused_at or now()) if why else None
    events.record(db, actor, "promotion.pause" if why else "promotion.resume", model, why=why)
