"""Splits a reference off an import."""

import numpy as np

from flowsift.flows.batch import FlowBatch
from flowsift.learning.labels import Ids, Mask
from flowsift.settings.learning import LearningSettings

MAX_PER_CLASS = 4_000


def split_reference(flows: FlowBatch, classes: Ids, settings: LearningSettings, seed: int) -> Mask:
    """Which rows to hold out: a share of the distinct flows, class by class.

    Equal flows stay together, and every class keeps at least one flow to train on.
    """
    rng = np.random.default_rng(seed)
    _, first, group = np.unique(flows.fingerprints(), return_index=True, return_inverse=True)
    held = np.zeros(len(first), np.bool_)
    owners = classes[first]
    ids, sizes = np.unique(owners, return_counts=True)
    share = min(settings.reference_share, MAX_PER_CLASS / sizes.max(initial=1))
    for class_id, size in zip(ids.tolist(), sizes.tolist(), strict=True):
        count = min(max(round(share * size), share > 0), size - 1)
        held[rng.choice(np.flatnonzero(owners == class_id), count, replace=False)] = True
    for class_id in np.setdiff1d(classes, classes[~held[group]]):
        held[group[np.argmax(classes == class_id)]] = False
    return held[group]
