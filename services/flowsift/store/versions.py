"""Candidates, the rounds that ops ask for, and the history of the champion."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from flowsift.flows.errors import NotFound
from flowsift.store.paging import Paged, Window, newest_first
from flowsift.store.tables import Model, Move, Round, Version

OPEN = ("waiting", "approved")


def get(db: Session, model: Model, version: int) -> Version:
    if found := db.get(Version, (model.id, version)):
        return found
    raise NotFound(f'the model "{model.name}" has no version {version}')


def newest(db: Session, model: Model, *outcomes: str) -> Version | None:
    """The trainer's newest candidate, or its newest with one of these outcomes."""
    which = Version.outcome.in_(outcomes) if outcomes else Version.outcome != "outside"
    query = select(Version).where(Version.model_id == model.id, which)
    return db.scalar(query.order_by(Version.version.desc()).limit(1))


def last_number(db: Session, model: Model) -> int:
    return db.scalar(select(func.max(Version.version)).where(Version.model_id == model.id)) or 0


def challenger(db: Session, model: Model) -> Version | None:
    return newest(db, model, *OPEN)


def starved_since(db: Session, model: Model) -> datetime | None:
    """If a candidate waits for labels: when the first since the gate's last answer was made."""
    if newest(db, model, "waiting") is None:
        return None
    answered = newest(db, model, "promoted", "rejected", "approved")
    since = (Version.model_id == model.id, Version.version > (answered.version if answered else 0))
    return db.scalar(select(func.min(Version.created_at)).where(*since))


def best(db: Session, model: Model) -> int | None:
    """The champion from which losses on the reference are counted. Ops' choices start afresh."""
    query = (
        select(Move.version)
        .join(Version, (Version.model_id == Move.model_id) & (Version.version == Move.version))
        .where(Move.model_id == model.id, ~Move.pending, Version.is_best | (Move.kind != "gate"))
    )
    return db.scalar(query.order_by(Move.id.desc()).limit(1))


def listed(db: Session, model: Model, window: Window) -> Paged[Version]:
    query = select(Version).where(Version.model_id == model.id)
    return newest_first(db, query, Version.version, window)


def moves(db: Session, model: Model, window: Window) -> Paged[Move]:
    query = select(Move).where(Move.model_id == model.id, ~Move.pending)
    return newest_first(db, query, Move.id, window)


def last_move(db: Session, model: Model) -> Move | None:
    return next(iter(moves(db, model, Window(limit=1)).rows), None)


def pending_moves(db: Session, model: Model) -> Sequence[Move]:
    return db.scalars(select(Move).where(Move.model_id == model.id, Move.pending)).all()


def champion(db: Session, model: Model) -> int | None:
    move = last_move(db, model)
    return move.version if move else None


def predecessor(db: Session, model: Model) -> int | None:
    """The champion before this one. Rolling back again goes further back, not forth."""
    line: list[int] = []
    query = select(Move.version).where(Move.model_id == model.id, ~Move.pending)
    for version in db.scalars(query.order_by(Move.id)):
        if version in line:
            del line[line.index(version) + 1 :]
        elif version is not None:
            line.append(version)
    if champion(db, model) is not None:
        line.pop()
    return line[-1] if line else None


def requested_rounds(db: Session, model: Model) -> Sequence[int]:
    query = select(Round.id).where(Round.model_id == model.id, Round.state == "requested")
    return db.scalars(query).all()


def get_round(db: Session, model: Model, round_id: int) -> Round:
    found = db.get(Round, round_id)
    if found is None or found.model_id != model.id:
        raise NotFound(f'the model "{model.name}" has no round {round_id}')
    return found
