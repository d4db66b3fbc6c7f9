"""Cuts a labelled file into initial flows, batches and test flows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput
from flowsift.readers.roles import context_roles
from flowsift.study.data import Dataset, Ids, class_id

Amount = int | float | Dataset
"""A count, a share, or the flows of another file."""


@dataclass(frozen=True, eq=False)
class Split:
    """`sorted_by_class` is whether the flows arrive in long runs of one class."""

    initial: Dataset
    batches: list[Dataset]
    test: Dataset
    sorted_by_class: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        """Each file's classes extend those of the file read before it."""
        return max((part.names for part in (self.initial, *self.batches, self.test)), key=len)

    @cached_property
    def training(self) -> Dataset:
        """The initial flows and every batch."""
        parts = (self.initial, *self.batches)
        return Dataset(
            FlowBatch.concat([part.flows for part in parts]),
            np.concatenate([part.classes for part in parts]),
            self.names,
            np.concatenate([part.rows for part in parts]),
        )

    @cached_property
    def training_classes(self) -> dict[int, str]:
        seen = np.concatenate([part.classes for part in (self.initial, *self.batches)])
        return {at: self.names[at] for at in np.unique(seen).tolist()}

    def warnings(self) -> list[str]:
        found = []
        if self.sorted_by_class:
            found.append(
                "the flows are sorted by class, so each batch shows few classes. Add --shuffle, "
                "unless that is the order in which they arrived"
            )
        tested = np.unique(self.test.labelled().classes).tolist()
        if unseen := [self.names[at] for at in tested if at not in self.training_classes]:
            found.append(
                f"no training flow has the test class{'es' * (len(unseen) > 1)} "
                f"{', '.join(unseen)}, so every such flow counts as a mistake"
            )
        return found


def make_split(
    data: Dataset,
    initial: Amount = 0,
    test: Amount = 1 / 3,
    batches: int = 25,
    shuffle: bool = True,
    seed: int = 0,
    *,
    fold: int = 0,
    by_time: str | None = None,
    by_group: str | None = None,
    thin: Mapping[str, float] = {},
) -> Split:
    """Initial flows come first in the order of arrival, and test flows last.

    A share of initial flows is of the training flows. `fold` moves the test flows that many test
    sets forward. `by_time` may be "" for the file's own time column. `thin` cuts classes down to
    a share of the training flows, and leaves the test flows whole.
    """
    data, random = data.labelled(), np.random.default_rng(seed)
    if by_time is not None and (shuffle or by_group):
        raise BadInput("a split by time cannot also be shuffled or by group")
    if by_group and isinstance(test, Dataset):
        raise BadInput("a split by group draws its own test flows: give --test a share")
    order = random.permutation(len(data)) if shuffle else np.arange(len(data))
    if by_time is not None:
        order = np.argsort(_times(data, by_time), kind="stable")

    if not isinstance(test, Dataset):
        size = test if isinstance(test, int) else test * len(data)
        if fold and round((fold + 1) * size) > len(data):
            raise BadInput(f"{fold + 1} folds cannot each test {size / len(data):.0%} of the flows")
        if by_group:
            held = _groups_held(data, by_group, size, fold, random)[order]
        else:
            from_end = np.arange(len(data))[::-1]
            held = (from_end >= round(fold * size)) & (from_end < round((fold + 1) * size))
        test, order = data.take(np.sort(order[held])), order[~held]
    order = _thinned(data, order, thin, random)

    if isinstance(initial, Dataset):
        # Negative rows keep two files' flows apart.
        initial = replace(initial, rows=-1 - initial.rows).labelled()
        streamed = order
    else:
        count = initial if isinstance(initial, int) else round(initial * len(order))
        initial, streamed = data.take(order[:count]), order[count:]
    if not len(streamed):
        raise BadInput(
            f"the initial and test flows leave none of the {len(data):,} labelled flows to replay"
        )
    parts = [data.take(rows) for rows in np.array_split(streamed, min(batches, len(streamed)))]
    return Split(initial, parts, test, not shuffle and _in_runs(data.classes))


def _times(data: Dataset, name: str) -> NDArray[np.float64]:
    import pandas as pd

    name = name or context_roles(list(data.flows.context)).get("time", "")
    if not name:
        raise BadInput("no column looks like a time: name one, as in --by-time COLUMN")
    texts = pd.Series(data.column(name).tolist(), dtype=object)
    times = pd.to_numeric(texts, errors="coerce")
    if times.isna().all():
        dates = pd.to_datetime(texts, errors="coerce", format="ISO8601", utc=True)
        times = (dates - dates.min()).dt.total_seconds()
    if times.isna().any():
        row = int(times.isna().argmax())
        raise BadInput(
            f'flow {data.rows[row] + 1} has "{texts[row] or ""}" in the column "{name}": '
            "a time is a number, or a date such as 2025-01-31 14:05:00"
        )
    return np.asarray(times, np.float64)


def _groups_held(
    data: Dataset, name: str, size: float, fold: int, random: np.random.Generator
) -> NDArray[np.bool_]:
    """Lines the groups up at random, and holds each whose middle falls in the fold's stretch."""
    texts = data.column(name).map(str, "", object)
    _, groups, sizes = np.unique(texts, return_inverse=True, return_counts=True)
    line = random.permutation(len(sizes))
    middles = (np.cumsum(sizes[line]) - sizes[line] / 2)[np.argsort(line)]
    held: NDArray[np.bool_] = (middles >= fold * size) & (middles < (fold + 1) * size)
    if held.all() or not held.any():
        raise BadInput(
            f'the {len(sizes):,} groups of "{name}" are too few or too uneven to hold out '
            f"{size / len(data):.0%} of the flows: try another column, share or seed"
        )
    return held[groups]


def _thinned(
    data: Dataset, order: Ids, shares: Mapping[str, float], random: np.random.Generator
) -> Ids:
    if not shares:
        return order
    classes = data.classes[order]
    kept = ~np.isin(classes, [class_id(data.names, name) for name in shares])
    if not kept.any() or sum(shares.values()) >= 1:
        raise BadInput("thinning must leave one class whole, and its shares must sum to under 1")
    total = kept.sum() / (1 - sum(shares.values()))
    for name, share in shares.items():
        own = np.flatnonzero(classes == class_id(data.names, name))
        if round(share * total) > len(own):
            raise BadInput(f'"{name}" has too few flows, {len(own):,}, for a share of {share:g}')
        kept[random.choice(own, round(share * total), replace=False)] = True
    return order[kept]


def _in_runs(classes: Ids) -> bool:
    """Whether the class changes under a twentieth as often as it would after a shuffle."""
    shares = np.bincount(classes) / len(classes)
    return bool(np.count_nonzero(np.diff(classes)) < len(classes) * (1 - shares @ shares) / 20)
