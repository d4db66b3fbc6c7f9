"""Sums the labelled flows up in the few points that novelty is measured against."""

import warnings

import numpy as np
from sklearn.cluster import KMeans

from flowsift.bundle.encoder import Encoder
from flowsift.learning.features import axes
from flowsift.learning.labels import Matrix
from flowsift.scoring.novelty import Novelty

SAMPLE = 5_000


def fit_novelty(encoder: Encoder, plain: Matrix, count: int, seed: int) -> Novelty:
    """Cluster centres, so that a kind of flow seen once in thousands still counts as new."""
    origin, weights = axes(encoder, plain, category=0.35)
    sample = np.random.default_rng(seed).permutation(len(plain))[: SAMPLE if count else 0]
    points = (plain[sample] - origin) * weights
    if len(points) > count:
        with warnings.catch_warnings(action="ignore"):  # it warns of fewer distinct flows
            points = KMeans(count, max_iter=5, random_state=seed).fit(points).cluster_centers_
    return Novelty(origin, weights, np.ascontiguousarray(points.T, np.float32), 2.0)
