"""Fits a bundle's encoder and novelty prototypes, and the space in which flows are near or far."""

from collections import Counter
from dataclasses import replace

import numpy as np

from flowsift.bundle.encoder import Encoder
from flowsift.flows.batch import FlowBatch
from flowsift.flows.text import TextColumn
from flowsift.learning.coverage import farthest_first
from flowsift.learning.extra_trees import QuickExtraTrees
from flowsift.learning.labels import Ids, Matrix
from flowsift.scoring.novelty import Novelty

MAX_WORDS = 64
RATIOS = 16
SAMPLE = 5_000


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


def with_ratios(encoder: Encoder, flows: FlowBatch, targets: Ids, seed: int) -> Encoder:
    """Adds the ratios that a small forest finds most useful, since a tree cannot divide.

    It tries those of numbers that move together, and those that differ most between classes.
    """
    logs = encoder.encode(flows)[: encoder.numbers].astype(np.float64)
    usable = np.flatnonzero(logs.std(axis=1) > 0.5)
    if len(usable) < 2:
        return encoder
    logs, (a, b) = logs[usable], np.triu_indices(len(usable), 1)
    means = logs @ np.eye(targets.max() + 1)[targets] / np.maximum(np.bincount(targets), 1)
    total, between = np.cov(logs), np.cov(means[:, targets])
    together = total[a, b] / np.sqrt(total[a, a] * total[b, b])
    spread, explained = (cov[a, a] + cov[b, b] - 2 * cov[a, b] for cov in (total, between))
    tried = np.union1d(np.argsort(-together)[:192], np.argsort(-explained / (spread + 1e-3))[:64])
    pairs = usable[np.column_stack([a[tried], b[tried]])].astype(np.int32)
    columns = replace(encoder, pairs=pairs).encode(flows)
    forest = QuickExtraTrees(24, 1 + len(targets) // 500, seed).fit(columns.T, targets)
    gains = sum(tree.tree_.compute_feature_importances(False) for tree in forest.estimators_)
    return replace(encoder, pairs=pairs[np.argsort(-gains[encoder.plain_width :])[:RATIOS]])


def axes(encoder: Encoder, plain: Matrix) -> tuple[Matrix, Matrix]:
    """Origin and weights that give the columns of `plain` (flows, columns) a comparable say."""
    origin = plain.min(axis=0)
    weights = 1 / np.maximum(plain.max(axis=0) - origin, 1)
    origin[encoder.numbers :], weights[encoder.numbers :] = 0, 0.5
    return origin, weights.astype(np.float32)


def embed(*batches: FlowBatch) -> list[Matrix]:
    """Each batch as points (flows, columns) of one space. It needs no model and no label."""
    flows = FlowBatch.concat([batch.without_context() for batch in batches])
    encoder = fit_encoder(flows, logs=True)
    plain = encoder.encode(flows).T
    origin, weights = axes(encoder, plain)
    points = np.ascontiguousarray((plain - origin) * weights)
    return np.split(points, np.cumsum([len(batch) for batch in batches])[:-1])


def fit_novelty(encoder: Encoder, plain: Matrix, count: int, seed: int) -> Novelty:
    """At most `count` prototypes that cover the labelled flows."""
    origin, weights = axes(encoder, plain)
    if count == 0:
        return Novelty(origin, weights, np.empty((len(origin), 0), np.float32), 1.0)
    sample = np.random.default_rng(seed).permutation(len(plain))[:SAMPLE]
    points = np.ascontiguousarray((plain[sample] - origin) * weights)
    chosen = farthest_first(points, np.full(len(points), np.inf, np.float32), count)
    return Novelty(origin, weights, np.ascontiguousarray(points[chosen].T), 1.0)
