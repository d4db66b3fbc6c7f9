"""A labelled file as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput
from flowsift.flows.schema import fold
from flowsift.flows.text import Rows, TextColumn
from flowsift.readers import FlowTable, read_flows

Ids = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Dataset:
    """`classes` index `names`, and -1 is unlabelled. `rows` are positions in the file.

    `gaps` are the positions of a whole file's unreadable rows.
    """

    flows: FlowBatch
    classes: Ids
    names: tuple[str, ...]
    rows: Ids
    gaps: tuple[int, ...] = ()

    @staticmethod
    def of(table: FlowTable, like: Dataset | None = None) -> Dataset:
        """With `like`, classes keep their ids in it, and new ones come last."""
        labels = table.labels or TextColumn.missing(len(table.flows))
        names = {fold(name): name for name in (like.names if like else ())}
        for name in sorted(labels.values, key=fold):
            names.setdefault(fold(name), name)
        ids = {key: at for at, key in enumerate(names)}
        classes = labels.map(lambda name: ids[fold(name)], -1, np.int64)
        unread = np.sort([rejected.line for rejected in table.rejected])
        rows = np.arange(len(classes)) + np.searchsorted(unread, table.lines)
        gaps = np.setdiff1d(np.arange(len(rows) + len(unread)), rows, assume_unique=True)
        return Dataset(table.flows, classes, tuple(names.values()), rows, tuple(gaps.tolist()))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Rows) -> Dataset:
        return Dataset(self.flows.take(rows), self.classes[rows], self.names, self.rows[rows])

    def labelled(self) -> Dataset:
        return self if self.classes.min(initial=0) == 0 else self.take(self.classes >= 0)

    def binary(self, benign: str) -> Dataset:
        """One class against all others, which are called "attack"."""
        attack = (self.classes != class_id(self.names, benign)).astype(np.int64)
        classes = np.where(self.classes < 0, -1, attack)
        return replace(self, classes=classes, names=(benign, "attack"))

    def column(self, name: str) -> TextColumn:
        for known, column in self.flows.context.items():
            if fold(known) == fold(name):
                return column
        raise BadInput(f'there is no column "{name}" to split by')


def class_id(names: Sequence[str], name: str) -> int:
    for at, known in enumerate(names):
        if fold(known) == fold(name):
            return at
    raise BadInput(f'there is no class "{name}": the classes are {", ".join(names[:20])}')


def read_labelled(
    path: Path, label: str | None, ignore: Sequence[str] = (), keep: Sequence[str] = ()
) -> FlowTable:
    table = read_flows(path, label, ignore, keep)
    if table.labels is None:
        raise BadInput(f"{path} has no label column: name it with --label")
    if len(table.labels.values) < 2:
        raise BadInput(f'the column "{table.label}" of {path} holds fewer than two classes')
    return table


def load(
    path: Path, label: str | None = None, ignore: Sequence[str] = (), like: Dataset | None = None
) -> Dataset:
    if like:
        return Dataset.of(read_flows(path, label, schema=like.flows.schema), like)
    return Dataset.of(read_labelled(path, label, ignore))
