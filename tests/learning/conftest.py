import numpy as np
import pytest

from flowsift.flows.frames import from_matrix
from flowsift.learning.labels import Knowledge, Labels, Reason


@pytest.fixture(scope="session")
def blobs():
    """`blobs(classes)` is a Labels with a flow for each, in clusters that barely touch."""

    def blobs(classes, seed=0, reason=Reason.IMPORT):
        classes, random = np.asarray(classes), np.random.default_rng(seed)
        centres = np.random.default_rng(99).uniform(2, 14, (8, 6))
        numbers = np.exp(random.normal(centres[classes], 0.8))
        flows = from_matrix(numbers, list("abcdef"))
        return Labels.of(flows, 10**6 * seed + np.arange(len(classes)), classes, reason)

    return blobs


@pytest.fixture(scope="session")
def knowing():
    def knowing(*parts, reference=None, benign=()):
        labels = Labels.concat(parts)
        held = labels.take(slice(0)) if reference is None else reference
        return Knowledge(labels, held, {at: f"c{at}" for at in range(8)}, frozenset(benign))

    return knowing
