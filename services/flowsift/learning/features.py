"""Fits a bundle's encoder, and the space in which flows are near or far."""

from collections import Counter

import numpy as np

from flowsift.bundle.encoder import Encoder
from flowsift.flows.batch import FlowBatch
from flowsift.flows.text import TextColumn
from flowsift.learning.labels import Matrix

MAX_WORDS = 64


def fit_encoder(flows: FlowBatch, logs: bool) -> Encoder:
    numbers = len(flows.schema.numbers)
    units = _units(flows.numbers) if logs else np.empty(0, np.float32)
    vocabularies = tuple(map(_vocabulary, flows.categories))
    return Encoder(numbers, units, vocabularies, np.empty((0, 2), np.int32))


def _units(numbers: Matrix) -> Matrix:
    """1, as suits counts, unless a number's values are all far smaller."""
    sizes = np.where(np.isfinite(numbers), np.abs(numbers), 0).max(axis=0, initial=0)
    return np.where((sizes > 1e-20) & (sizes < 0.01), sizes, 1).astype(np.float32)


def _vocabulary(column: TextColumn) -> tuple[str, ...]:
    counts: Counter[str] = Counter()
    codes, uses = np.unique(column.codes[column.codes >= 0], return_counts=True)
    for code, use in zip(codes.tolist(), uses.tolist(), strict=True):
        counts[column.values[code]] += use
    return tuple(sorted(sorted(counts, key=lambda word: (-counts[word], word))[:MAX_WORDS]))


def axes(encoder: Encoder, plain: Matrix, category: float = 0.5) -> tuple[Matrix, Matrix]:
    """Origin and weights that give the columns of `plain` (flows, columns) a comparable say."""
    origin = plain.min(axis=0)
    weights = 1 / np.maximum(plain.max(axis=0) - origin, 1)
    origin[encoder.numbers :], weights[encoder.numbers :] = 0, category
    return origin, weights.astype(np.float32)


def embed(*batches: FlowBatch, by_rank: bool = False) -> list[Matrix]:
    """Each batch as points (flows, columns) of one space. It needs no model and no label.

    `by_rank` adds each value's rank, which opens up crowded regions at the cost of outliers.
    """
    flows = FlowBatch.concat([batch.without_context() for batch in batches])
    encoder = fit_encoder(flows, logs=True)
    plain = encoder.encode(flows).T
    origin, weights = axes(encoder, plain)
    points = (plain - origin) * weights
    for values in points.T[: encoder.numbers * by_rank]:
        _, at, ties = np.unique(values, return_inverse=True, return_counts=True)
        values[:] = (values + (np.cumsum(ties) - ties / 2)[at] / len(values)) / 1.5
    return np.split(np.ascontiguousarray(points), np.cumsum([len(b) for b in batches])[:-1])
