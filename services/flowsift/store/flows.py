"""Flows to rows and back."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import delete, exists, func, select
from sqlalchemy.orm import Session

from flowsift.flows.batch import FlowBatch
from flowsift.flows.records import context_records
from flowsift.flows.schema import Schema
from flowsift.flows.text import TextColumn
from flowsift.store import endpoints
from flowsift.store.bulk import insert_columns
from flowsift.store.paging import unindexed
from flowsift.store.tables import Flow, Label, Model, Review

MAX_ID_LENGTH = 500


def chunks[Item](items: Sequence[Item], size: int = 10_000) -> Iterator[Sequence[Item]]:
    """Both databases limit the parameters of one statement."""
    return (items[start : start + size] for start in range(0, len(items), size))


def add(db: Session, model: Model, flows: FlowBatch) -> Sequence[int]:
    """The new rows' ids, in order. The caller holds the model's write lock."""
    if not len(flows):
        return []
    words = [column.tolist() for column in flows.categories]
    columns: dict[str, Iterable[Any]] = {
        "fingerprint": flows.fingerprints().tolist(),
        "external_id": external_ids(flows),
        "numbers": map(np.ndarray.tobytes, np.ascontiguousarray(flows.numbers, "<f4")),
        "categories": zip(*words, strict=True) if words else [()] * len(flows),
        "context": context_records(flows),
        **endpoints.keys(flows),
    }
    before = db.scalar(select(func.max(Flow.id))) or 0
    insert_columns(db, Flow, columns, model_id=model.id)
    new = select(Flow.id).where(Flow.id > before, unindexed(Flow.model_id) == model.id)
    return db.connection().scalars(new.order_by(Flow.id)).all()


def forget_unused(db: Session, flow_ids: Sequence[int]) -> None:
    unused = [~exists().where(table.flow_id == Flow.id) for table in (Label, Review)]
    for some in chunks(flow_ids):
        db.execute(delete(Flow).where(Flow.id.in_(some), *unused))


def external_ids(flows: FlowBatch) -> list[str | None]:
    texts = (flows.ids or TextColumn.missing(len(flows))).tolist()
    # PostgreSQL takes no NUL, and no very long value in an index.
    return [text and text[:MAX_ID_LENGTH].replace("\0", "") for text in texts]


def known_ids(db: Session, model: Model, ids: Sequence[str]) -> set[str | None]:
    query = select(Flow.external_id).where(Flow.model_id == model.id)
    return {
        found
        for some in chunks(ids)
        for found in db.scalars(query.where(Flow.external_id.in_(some)))
    }


def features(schema: Schema, numbers: Sequence[bytes], categories: Sequence[Any]) -> FlowBatch:
    matrix = np.frombuffer(b"".join(numbers), "<f4").reshape(len(numbers), len(schema.numbers))
    text = [TextColumn.of(row[at] for row in categories) for at in range(len(schema.categories))]
    return FlowBatch(schema, matrix, tuple(text))


def batch_of(schema: Schema, rows: Sequence[Flow]) -> FlowBatch:
    return features(schema, [row.numbers for row in rows], [row.categories for row in rows])
