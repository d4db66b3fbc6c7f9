"""Chooses the ratios of numbers that an encoder adds."""

from dataclasses import replace

import numpy as np

from flowsift.bundle.encoder import Encoder
from flowsift.flows.batch import FlowBatch
from flowsift.learning.extra_trees import QuickExtraTrees
from flowsift.learning.labels import Ids

RATIOS = 16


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
    gains = np.sum([t.tree_.compute_feature_importances(False) for t in forest.estimators_], axis=0)
    return replace(encoder, pairs=pairs[np.argsort(-gains[encoder.plain_width :])[:RATIOS]])
