"""Writes labelled flows as CSV or JSON Lines, a few thousand at a time."""

import csv
import io
from collections.abc import Iterator
from typing import Any

import orjson
from sqlalchemy import select

from flowsift.flows.records import feature_records
from flowsift.flows.schema import fold
from flowsift.store import classes, flows, labels
from flowsift.store.database import Store
from flowsift.store.tables import Flow, Label, Model

FORMATS = {"csv": "text/csv", "jsonl": "application/jsonl"}
_ROWS = 5_000
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def export(
    store: Store, model: Model, format: str, through: int | None, part: str
) -> Iterator[bytes]:
    """Columns: features, context, `label`, then who labelled, when, why and in which part."""
    with store.read() as db:
        names = classes.names(db, model)
        # The log as of one entry stays the same, so no transaction waits for a slow reader.
        where = [labels.in_force(model, through or labels.last_id(db, model))]
    where.append(Label.reason != labels.PSEUDO)
    where += [Label.holdout == (part == "reference")] if part != "all" else []

    def pages(*columns: Any) -> Iterator[list[Any]]:
        query, after = select(Label.id, *columns).join(Label.flow).where(*where), 0
        while True:
            with store.read() as db:
                page = query.where(Label.id > after).order_by(Label.id).limit(_ROWS)
                rows = list(db.connection().execute(page))
            if not rows:
                return
            yield rows
            after = rows[-1].id

    context = list({key: None for rows in pages(Flow.context) for r in rows for key in r.context})
    ours = ["label", "label_analyst", "label_time", "label_reason", "label_part"]
    header = _distinct([*model.schema.names, *ours, *context])
    split = len(model.schema.names)
    header = [*header[:split], *header[split + len(ours) :], *header[split : split + len(ours)]]
    if format == "csv":
        yield _csv([header])
    wanted = (Label.class_id, Label.analyst, Label.at, Label.reason, Label.holdout)
    for rows in pages(Flow.numbers, Flow.categories, Flow.context, *wanted):
        values = [
            [
                *features.values(),
                *map(row.context.get, context),
                *(names[row.class_id], row.analyst, row.at.isoformat(), row.reason),
                "reference" if row.holdout else "training",
            ]
            for row, features in zip(
                rows, feature_records(flows.batch_of(model.schema, rows)), strict=True
            )
        ]
        if format == "csv":
            yield _csv(values)
        else:
            yield b"".join(orjson.dumps(dict(zip(header, v, strict=True))) + b"\n" for v in values)


def _distinct(names: list[str]) -> list[str]:
    """A later column whose name is taken gets a prefix."""
    taken: dict[str, str] = {}
    for name in names:
        while fold(name) in taken:
            name = f"context_{name}"
        taken[fold(name)] = name
    return list(taken.values())


def _csv(rows: list[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue().encode()


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    risky = type(cell) is str and cell.startswith(_FORMULA) and cell != "-inf"
    return f"'{cell}" if risky else cell
