import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from flowsift.scoring.novelty import Novelty


@given(st.integers(0, 140), st.integers(1, 70), st.integers(1, 90), st.integers(0, 99))
def test_the_score_follows_the_distance_to_the_nearest_prototype(flows, width, count, seed):
    random = np.random.default_rng(seed)
    origin, weights = random.random((2, width), np.float32)
    prototypes = random.random((width, count), np.float32)
    columns = 3 * random.random((width + 2, flows), np.float32)
    sure = random.dirichlet([1, 1, 1], flows).astype(np.float32)
    scores = Novelty(origin, weights, prototypes, 2).score(columns, sure)
    distance = cdist((columns[:width].T - origin) * weights, prototypes.T).min(axis=1)
    distance *= 1 + 4 * np.sqrt(1 - sure.max(axis=1))
    np.testing.assert_allclose(scores, distance / (distance + 2), atol=2e-3)
