"""A sample of a model's labelled flows in memory: what is usual for a class, and what is near."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from flowsift.client.insight import Usual
from flowsift.flows.batch import FlowBatch
from flowsift.flows.text import TextColumn
from flowsift.store import flows, labels
from flowsift.store.tables import Flow, Label, Model

MAX_FLOWS, MAX_VALUES, MAX_LAG = 10_000, 1_000_000, 300
Floats = NDArray[np.float32]
_Row = tuple[int, int | None, bytes, object]


@dataclass(frozen=True, eq=False)
class Atlas:
    """The labels in force after entry `through`: all of them, or each class's newest."""

    through: int
    flow_ids: NDArray[np.int64]
    classes: NDArray[np.int64]
    flows: FlowBatch

    @staticmethod
    def read(db: Session, model: Model) -> Atlas:
        sizes = dict[int, int]()
        for (class_id, _), count in labels.class_counts(db, model).items():
            sizes[class_id] = sizes.get(class_id, 0) + count
        room, rows = min(MAX_FLOWS, MAX_VALUES // len(model.schema.names)), list[_Row]()
        # Small classes first, so that the room they leave goes to the large ones.
        for at, class_id in enumerate(sorted(sizes, key=sizes.__getitem__)):
            quota = (room - len(rows)) // (len(sizes) - at)
            rows += _newest(db, model, Label.class_id == class_id, quota)
        return Atlas._of(model, labels.last_id(db, model), rows)

    def newer(self, db: Session, model: Model) -> Atlas | None:
        """The labels given since. None once they are so many that the sample is out of date."""
        since = select(Label.id).where(Label.model_id == model.id, Label.id > self.through)
        lag = db.scalars(select(func.count()).select_from(since.limit(MAX_LAG).subquery())).one()
        if lag >= MAX_LAG or lag > len(self.classes) // 10:
            return None
        return Atlas._of(model, self.through, _newest(db, model, Label.id > self.through, lag))

    @staticmethod
    def _of(model: Model, through: int, rows: Sequence[_Row]) -> Atlas:
        flow_ids, classes, numbers, categories = zip(*rows, strict=True) if rows else [()] * 4
        batch = flows.features(model.schema, numbers, categories)
        return Atlas(through, np.array(flow_ids, np.int64), np.array(classes, np.int64), batch)

    def distances(self, flow: FlowBatch, others: FlowBatch) -> Floats:
        """Over signed logs, in the sample's standard deviations. Another category counts as 1."""
        logs = self._logs if others is self.flows else _logs(others)
        squares = np.square((logs - _logs(flow)) / self._spread).sum(axis=1)
        for own, column in zip(flow.categories, others.categories, strict=True):
            squares += ~_equals(column, own.tolist()[0])
        return np.asarray(np.sqrt(squares), np.float32)

    def usual(self, flow: FlowBatch, feature: int, class_ids: Sequence[int], name: str) -> Usual:
        """How a feature is spread over the flows of one class, which may have had several ids."""
        rows, split = np.isin(self.classes, class_ids), len(flow.schema.numbers)
        if feature >= split:
            word = flow.categories[feature - split].tolist()[0]
            same = _equals(self.flows.categories[feature - split], word)
            return Usual(label=name, share=float(same[rows].mean()) if rows.any() else None)
        values = self.flows.numbers[rows, feature]
        if not len(values := values[np.isfinite(values)]):
            return Usual(label=name)
        low, median, high = np.percentile(values, [5, 50, 95], method="nearest").tolist()
        return Usual(label=name, low=low, median=median, high=high)

    def telling(self) -> list[int]:
        """The numbers, by how far apart the classes' means lie."""
        means = [self._logs[self.classes == key].mean(axis=0) for key in np.unique(self.classes)]
        between = np.std(means, axis=0) / self._spread if len(means) > 1 else np.empty(0)
        return [at for at in np.argsort(-between, kind="stable").tolist() if between[at] > 0]

    def contrasts(
        self, class_ids: Sequence[int], count: int, rng: np.random.Generator
    ) -> FlowBatch:
        """Flows of all other classes, each class as likely as the next."""
        rows = np.flatnonzero(~np.isin(self.classes, class_ids))
        if not len(rows):
            return self.flows.take(rows)
        _, which, sizes = np.unique(self.classes[rows], return_inverse=True, return_counts=True)
        return self.flows.take(rng.choice(rows, count, p=1 / sizes[which] / len(sizes)))

    @cached_property
    def _logs(self) -> Floats:
        return _logs(self.flows)

    @cached_property
    def _spread(self) -> Floats:
        spread = self._logs.std(axis=0) if len(self._logs) else np.zeros(self._logs.shape[1])
        return np.where(spread > 1e-6, spread, 1).astype(np.float32)


def _equals(column: TextColumn, word: str | None) -> NDArray[np.bool_]:
    return column.map(lambda text: text == word, word is None, bool)


def _logs(batch: FlowBatch) -> Floats:
    numbers = np.nan_to_num(batch.numbers, nan=-1)
    return np.asarray(np.sign(numbers) * np.log1p(np.abs(numbers)), np.float32)


def _newest(db: Session, model: Model, which: ColumnElement[bool], limit: int) -> list[_Row]:
    query = select(Label.flow_id, Label.class_id, Flow.numbers, Flow.categories).join(Label.flow)
    query = query.where(labels.in_force(model), Label.reason != labels.PSEUDO, which)
    return list(db.connection().execute(query.order_by(Label.id.desc()).limit(limit)))
