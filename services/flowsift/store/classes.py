"""A model's classes. Names that differ only by case or surrounding spaces are one class."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from flowsift.flows.errors import BadInput, Conflict, NotFound, TooLarge
from flowsift.flows.schema import MAX_NAME_LENGTH, fold
from flowsift.store import events, labels
from flowsift.store.tables import Class, Label, Model

MAX_CLASSES = 256


def every(db: Session, model: Model) -> Sequence[Class]:
    query = select(Class).where(Class.model_id == model.id, Class.merged_into.is_(None))
    return db.scalars(query.order_by(Class.id)).all()


def by_model(db: Session) -> defaultdict[int, list[Class]]:
    found = defaultdict[int, list[Class]](list)
    for row in db.scalars(select(Class).where(Class.merged_into.is_(None))):
        found[row.model_id].append(row)
    return found


def names(db: Session, model: Model) -> dict[int, str]:
    """By id, of merged classes too: old entries of the log still point to them."""
    rows = db.execute(select(Class.id, Class.name).where(Class.model_id == model.id))
    return {row.id: row.name for row in rows}


def current_names(db: Session, model: Model) -> dict[int, str]:
    """By id. A merged class has the name of the class that it went into."""
    rows = {row.id: row for row in db.scalars(select(Class).where(Class.model_id == model.id))}
    return {key: rows[row.merged_into or key].name for key, row in rows.items()}


def get(db: Session, model: Model, class_id: int) -> Class:
    found = db.get(Class, class_id)
    if found is None or found.model_id != model.id or found.merged_into:
        raise NotFound(f'the model "{model.name}" has no class with the id {class_id}')
    return found


def find(db: Session, model: Model, name: str) -> Class | None:
    found = _row(db, model, name)
    return db.get(Class, found.merged_into) if found and found.merged_into else found


def named(db: Session, model: Model, name: str) -> Class:
    """A slip of the keyboard must not create a class."""
    if found := find(db, model, name):
        return found
    known = ", ".join(f'"{row.name}"' for row in every(db, model)[:20]) or "none yet"
    raise BadInput(f'the model "{model.name}" has no class "{name}" (it has {known}): add it first')


def checked_name(name: str) -> str:
    name = name.strip()
    if not name or len(name) > MAX_NAME_LENGTH or min(name) < " ":
        raise BadInput(
            f"{name[:40]!r} cannot name a class: use 1 to {MAX_NAME_LENGTH} characters on one line"
        )
    return name


def check_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise TooLarge(f"a model has at most {MAX_CLASSES} classes: is this the label column?")


def ensure(db: Session, model: Model, name: str, actor: str, benign: bool = False) -> Class:
    name = checked_name(name)
    if found := find(db, model, name):
        return found
    count = select(func.count()).where(Class.model_id == model.id, Class.merged_into.is_(None))
    check_count(db.scalars(count).one() + 1)
    created = Class(model_id=model.id, name=name, folded=fold(name), benign=benign)
    db.add(created)
    events.record(db, actor, "class.add", model, name=name, benign=benign)
    db.flush()
    return created


def rename(db: Session, model: Model, renamed: Class, name: str, actor: str) -> None:
    old = renamed.name
    if (holder := _row(db, model, name)) and holder is not renamed:
        if holder.merged_into != renamed.id:
            raise Conflict(f'"{name}" is, or was, another class: merge the two instead')
        # Going back to a former name: the two rows trade names, through a key that no name has.
        holder.folded = f" {holder.id}"
        db.flush()
    renamed.name, renamed.folded = name, fold(name)
    db.flush()
    if holder is not renamed:
        former = holder or Class(model_id=model.id, merged_into=renamed.id)
        former.name, former.folded = old, fold(old)
        db.add(former)
    events.record(db, actor, "class.rename", model, id=renamed.id, old=old, new=name)


def mark_benign(db: Session, model: Model, marked: Class, benign: bool, actor: str) -> None:
    marked.benign = benign
    events.record(db, actor, "class.benign", model, name=marked.name, benign=benign)


def merge(db: Session, model: Model, merged: Class, into: Class, actor: str) -> int:
    """Relabels every flow of one class as the other. Returns how many."""
    if merged is into:
        raise BadInput("a class cannot be merged into itself")
    db.execute(update(Class).where(Class.merged_into == merged.id).values(merged_into=into.id))
    merged.merged_into = into.id
    events.record(db, actor, "class.merge", model, merged=merged.name, into=into.name)
    return labels.replace_all(db, model, Label.class_id == merged.id, actor, class_id=into.id)


def _row(db: Session, model: Model, name: str) -> Class | None:
    return db.scalar(select(Class).where(Class.model_id == model.id, Class.folded == fold(name)))
