"""Importing labelled flows, so that repeating an import, or finishing a broken one, is safe."""

import time
from collections import Counter
from dataclasses import dataclass

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from flowsift.flows.batch import FlowBatch
from flowsift.flows.schema import fold
from flowsift.flows.text import TextColumn
from flowsift.store import classes, events, labels, models
from flowsift.store.database import Store
from flowsift.store.flows import chunks
from flowsift.store.tables import Class, Flow, Label, Model

# Short transactions, so that analysts' labels get in between them.
ROWS_A_TRANSACTION = 40_000


@dataclass(frozen=True)
class Imported:
    added: int
    known: int
    held_out: int


def check_classes(names: TextColumn) -> None:
    """Before a model is created for an import that cannot succeed."""
    classes.check_count(len({fold(classes.checked_name(name)) for name in names.compact().values}))


def import_flows(
    store: Store, name: str, flows: FlowBatch, names: TextColumn, holdout: bool, actor: str
) -> Imported:
    """Adds the n-th flow with given features and class unless the model has had n of them."""
    fingerprints = flows.fingerprints().tolist()
    with store.lock(f"an import into {name}", wait=600):
        with store.write() as db:
            model = models.get(db, name)
            class_ids = names.compact().map(
                lambda text: classes.ensure(db, model, text, actor).id, -1, np.int64
            )
        with store.read() as db:
            had, trained = _already_there(db, model, sorted(set(fingerprints)))
        is_new = np.ones(len(flows), bool)
        for row, key in enumerate(
            zip(fingerprints, class_ids.tolist(), strict=True) if had else ()
        ):
            if had.get(key):
                had[key] -= 1
                is_new[row] = False
        new = np.flatnonzero(is_new)
        # A flow that models may have trained on cannot judge them.
        held = holdout & ~np.isin(fingerprints, list(trained))
        for start in range(0, len(new), ROWS_A_TRANSACTION):
            rows = new[start : start + ROWS_A_TRANSACTION]
            with store.write() as db:
                some = (flows.take(rows), class_ids[rows].tolist())
                labels.add(
                    db, models.get(db, name), *some, actor, labels.IMPORT, held[rows].tolist()
                )
            if store.is_sqlite and len(rows) == ROWS_A_TRANSACTION:
                # SQLite's waiting writers poll every 0.1 s, and would otherwise never find a gap.
                time.sleep(0.11)
        result = Imported(len(new), len(flows) - len(new), int(held[new].sum()))
        with store.write() as db:
            events.record(db, actor, "labels.import", model, **vars(result))
    return result


def _already_there(
    db: Session, model: Model, fingerprints: list[int]
) -> tuple[Counter[tuple[int, int]], set[int]]:
    """Flows by fingerprint and every class they have had; and the fingerprints trained on."""
    had: Counter[tuple[int, int]] = Counter()
    trained: set[int] = set()
    if not labels.last_id(db, model):
        return had, trained
    class_id = func.coalesce(Class.merged_into, Class.id)
    query = (
        select(Flow.fingerprint, class_id, Flow.id, Label.holdout)
        .join_from(Flow, Label)
        .join(Class, Class.id == Label.class_id)
        .where(Flow.model_id == model.id, Label.reason != labels.PSEUDO)
    )
    for some in chunks(fingerprints):
        rows = db.connection().execute(query.where(Flow.fingerprint.in_(some))).all()
        had.update((row[0], row[1]) for row in {row[:3] for row in rows})
        trained.update(row[0] for row in rows if not row[3])
    return had, trained
