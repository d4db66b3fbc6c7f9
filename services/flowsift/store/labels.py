"""The log of labels: appending to it, and reading it as it is or as it was."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, and_, delete, func, insert, literal, or_, select, update
from sqlalchemy.orm import Session, aliased

from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import Conflict, NotFound
from flowsift.store import flows as stored_flows
from flowsift.store.bulk import insert_columns
from flowsift.store.paging import unindexed
from flowsift.store.tables import Class, Flow, Label, Model, Review, now
from flowsift.store.tally import last_id as last_id
from flowsift.store.tally import running

IMPORT, PSEUDO = "import", "pseudo"
_FIRST = func.coalesce(Label.origin, Label.id)
_INHERITED = (
    "model_id",
    "flow_id",
    "class_id",
    "analyst",
    "reason",
    "holdout",
    "note",
    "review_id",
)


@dataclass(frozen=True, eq=False)
class Log:
    """The labels in force after entry `through`, in the order in which they were first given."""

    through: int
    flows: FlowBatch
    ids: NDArray[np.int64]
    origins: NDArray[np.int64]
    flow_ids: NDArray[np.int64]
    classes: NDArray[np.int64]
    reasons: NDArray[np.str_]
    analysts: NDArray[np.str_]
    holdout: NDArray[np.bool_]


def in_force(model: Model, as_of: int | None = None) -> ColumnElement[bool]:
    standing: ColumnElement[bool] = Label.replaced_by.is_(None)
    if as_of is not None:
        standing = and_(Label.id <= as_of, or_(standing, Label.replaced_by > as_of))
    return and_(Label.model_id == model.id, Label.class_id.is_not(None), standing)


def read(db: Session, model: Model, earlier: Log | None = None) -> Log:
    """Given an earlier reading, fetches only what was written since."""
    through, after = last_id(db, model), earlier.through if earlier else 0
    if earlier and through == after:
        return earlier
    columns = (Label.id, _FIRST, Label.flow_id, Label.class_id, Label.reason, Label.analyst)
    query = select(*columns, Label.holdout, Flow.numbers, Flow.categories).join(Label.flow)
    rows = db.connection().execute(query.where(in_force(model), Label.id > after)).all()
    *fields, numbers, categories = zip(*rows, strict=True) if rows else [()] * 9
    kinds = (np.int64, np.int64, np.int64, np.int64, np.str_, np.str_, np.bool_)
    arrays: list[Any] = [np.array(field, kind) for field, kind in zip(fields, kinds, strict=True)]
    flows = stored_flows.features(model.schema, numbers, categories)
    if earlier:
        _, old_flows, *old_arrays = vars(earlier).values()
        flows = FlowBatch.concat([old_flows, flows])
        arrays = list(map(np.concatenate, zip(old_arrays, arrays, strict=True)))
    ids, origins, _, _, reasons, *_ = arrays
    since = (Label.model_id == model.id, Label.id > after, Label.replaces.is_not(None))
    gone = np.isin(ids, np.fromiter(db.scalars(select(Label.replaces).where(*since)), np.int64))
    oldest_pseudo = db.scalar(select(func.min(Label.id)).where(*_pseudo(model))) or through + 1
    kept = np.flatnonzero(~gone & ((reasons != PSEUDO) | (ids >= oldest_pseudo)))
    kept = kept[np.argsort(origins[kept], kind="stable")]
    return Log(through, flows.take(kept), *(array[kept] for array in arrays))


def forget_pseudo(db: Session, model: Model, keep: int) -> None:
    """Pseudo-labels are nobody's work, so only the newest stay. They alone are ever deleted."""
    newest = select(Label.id).where(*_pseudo(model)).order_by(Label.id.desc())
    if edge := db.scalar(newest.offset(max(keep, 1)).limit(1)):
        old = delete(Label).where(*_pseudo(model), Label.id <= edge).returning(Label.flow_id)
        stored_flows.forget_unused(db, db.scalars(old).all())


def _pseudo(model: Model) -> tuple[ColumnElement[bool], ...]:
    standing = (Label.model_id == model.id, Label.replaced_by.is_(None), Label.holdout.is_(False))
    return (*standing, Label.reason == PSEUDO)


def answered_since(db: Session, model: Model, since: datetime) -> list[float]:
    """When analysts answered reviews, as Unix times."""
    answers = (Label.model_id == model.id, Label.review_id.is_not(None), Label.origin.is_(None))
    return [at.timestamp() for at in db.scalars(select(Label.at).where(*answers, Label.at > since))]


def counts(db: Session, model: Model) -> tuple[int, int]:
    """How many labels there are to train on, less pseudo-labels, and how many in the reference."""
    found = class_counts(db, model)
    held = sum(count for (_, holdout), count in found.items() if holdout)
    return found.total() - held, held


def class_counts(db: Session, model: Model) -> Counter[tuple[int, bool]]:
    """Labels in force, less pseudo-labels, by class id and whether they are in the reference."""
    return running(db, model, _gained, 0)


def _gained(db: Session, model: Model, after: int) -> Counter[tuple[int, bool]]:
    def count(*where: ColumnElement[bool]) -> dict[tuple[int, bool], int]:
        query = select(*keys, func.count()).where(
            Label.class_id.is_not(None), Label.reason != PSEUDO, *where
        )
        rows = db.execute(query.group_by(*keys))
        return {(class_id, holdout): number for class_id, holdout, number in rows}

    keys = (unindexed(Label.class_id), Label.holdout)
    gained = Counter(
        count(Label.model_id == model.id, Label.id > after, Label.replaced_by.is_(None))
    )
    if after:
        new = aliased(Label)
        replaced = select(new.replaces).where(new.model_id == model.id, new.id > after)
        gained.subtract(count(Label.id.in_(replaced.where(new.replaces <= after))))
    return gained


def news(db: Session, model: Model, since: int) -> tuple[int, datetime | None]:
    """How many entries after `since` could change a model, and when the last import came."""
    after = and_(Label.model_id == model.id, Label.id > since)
    imported = select(Label.at).where(after, Label.reason == IMPORT).order_by(Label.id.desc())
    return running(db, model, _trainable, since).total(), db.scalar(imported.limit(1))


def _trainable(db: Session, model: Model, after: int) -> Counter[str]:
    query = select(func.count()).where(Label.model_id == model.id, Label.id > after)
    return Counter(entries=db.scalars(query.where(Label.reason != PSEUDO, ~Label.holdout)).one())


def withdrawn_since(db: Session, model: Model, through: int) -> int:
    """How many labels that training saw at `through` have been withdrawn since."""
    query = select(func.count()).where(Label.model_id == model.id, Label.id > through)
    gone = (Label.class_id.is_(None), Label.replaced_by.is_(None), Label.origin <= through)
    return db.scalars(query.where(*gone, ~Label.holdout, Label.reason != PSEUDO)).one()


def add(
    db: Session,
    model: Model,
    flows: FlowBatch,
    classes: Sequence[int],
    analyst: str,
    reason: str,
    holdout: Sequence[bool],
) -> None:
    """Stores flows together with their first labels."""
    entry = {"model_id": model.id, "analyst": analyst, "actor": analyst, "reason": reason}
    ids = stored_flows.add(db, model, flows)
    columns = {"flow_id": ids, "class_id": classes, "holdout": holdout}
    insert_columns(db, Label, columns, **entry, note="", at=now(), copied=False)


def answer(db: Session, review: Review, class_id: int, analyst: str, note: str) -> Label:
    """Takes an answer whatever became of the lease or the review: no work is thrown away."""
    review.state, review.leased_by, review.leased_until = "done", None, None
    if earlier := answer_of(db, review, analyst):
        return correct(db, earlier, class_id, analyst, note)
    label = Label(
        model_id=review.model_id,
        flow_id=review.flow_id,
        class_id=class_id,
        analyst=analyst,
        actor=analyst,
        reason=review.reason,
        note=note,
        review_id=review.id,
    )
    db.add(label)
    db.flush()
    return label


def get(db: Session, model: Model, label_id: int) -> Label:
    label = db.get(Label, label_id)
    if label is None or label.model_id != model.id:
        raise NotFound(f'the model "{model.name}" has no label {label_id}')
    return label


def correct(db: Session, old: Label, class_id: int | None, analyst: str, note: str = "") -> Label:
    """Appends the entry that replaces `old`, or with no class withdraws it. Safe to repeat."""
    current = old
    while current.replaced_by:
        current = db.get_one(Label, current.replaced_by)
    if current.class_id == class_id and note in ("", current.note):
        return current
    if current is not old:
        raise Conflict(f"label {old.id} was already replaced, by label {current.id}")
    # A guess that an analyst has corrected is a guess no longer.
    reason = "requested" if old.reason == PSEUDO and class_id else old.reason
    return _replace(db, old, analyst, class_id=class_id, analyst=analyst, note=note, reason=reason)


def _replace(db: Session, old: Label, actor: str, **changes: Any) -> Label:
    fields = {name: getattr(old, name) for name in _INHERITED} | changes
    new = Label(**fields, actor=actor, origin=old.origin or old.id, replaces=old.id)
    db.add(new)
    db.flush()
    old.replaced_by = new.id
    return new


def replace_all(
    db: Session, model: Model, which: ColumnElement[bool], actor: str, **changes: Any
) -> int:
    """Appends a changed copy of each label in force that matches. Returns how many."""
    before = last_id(db, model)
    table = Label.__table__.c
    values: dict[str, Any] = {name: table[name] for name in _INHERITED}
    values |= {"origin": _FIRST, "replaces": Label.id}
    for name, value in {**changes, "actor": actor, "at": now(), "copied": True}.items():
        values[name] = literal(value, table[name].type)
    copies = select(*values.values()).where(in_force(model), which).order_by(Label.id)
    db.execute(insert(Label).from_select(list(values), copies))
    new = aliased(Label)
    added = (new.model_id == model.id, new.id > before)
    link = update(Label).where(*added, new.replaces == Label.id).values(replaced_by=new.id)
    return db.connection().execute(link).rowcount


def revoke(db: Session, model: Model, analyst: str, actor: str) -> int:
    """Undoes all that an analyst did: their labels, and their changes to other people's."""
    theirs = (Label.model_id == model.id, Label.analyst == analyst, Label.replaced_by.is_(None))
    restored = 0
    for entry in db.scalars(select(Label).where(*theirs, Label.replaces.is_not(None))).all():
        earlier = entry
        while earlier.replaces and earlier.analyst == analyst:
            earlier = db.get_one(Label, earlier.replaces)
        if earlier.analyst != analyst and earlier.class_id:
            merged_into = db.get_one(Class, earlier.class_id).merged_into
            given = {"analyst": earlier.analyst, "note": earlier.note, "copied": True}
            _replace(db, entry, actor, class_id=merged_into or earlier.class_id, **given)
            restored += 1
    return restored + replace_all(db, model, Label.analyst == analyst, actor, class_id=None)


def answer_of(db: Session, review: Review, analyst: str) -> Label | None:
    """The analyst's last entry for a review, which may be one that withdraws."""
    entries = db.scalars(select(Label).where(Label.review_id == review.id))
    return next((e for e in entries if e.analyst == analyst and e.replaced_by is None), None)
