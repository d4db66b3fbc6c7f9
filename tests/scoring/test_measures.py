import numpy as np
import pytest
from scipy import stats
from scipy.spatial import distance

from flowsift.flows.errors import BadInput
from flowsift.scoring.measures import MEASURES, is_uncertain, uncertainty

SCIPY = {
    "euc": distance.euclidean,
    "man": distance.cityblock,
    "che": distance.chebyshev,
    "ws": stats.wasserstein_distance,
    "ks": lambda p, u: stats.ks_2samp(p, u, method="asymp").statistic,
    "kl": stats.entropy,
    "js": distance.jensenshannon,
    "ent": lambda p, u: stats.entropy(u) - stats.entropy(p),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("classes", [2, 3, 8])
@pytest.mark.parametrize("measure", SCIPY)
def test_measure_equals_scipy(measure, classes):
    random = np.random.default_rng(classes)
    votes = random.multinomial(24, random.dirichlet(np.ones(classes), 25)) / 24
    uniform = np.full(classes, 1 / classes)
    furthest = SCIPY[measure](np.eye(classes)[0], uniform)
    expected = [1 - SCIPY[measure](row, uniform) / furthest for row in votes]
    assert uncertainty(measure, votes) == pytest.approx(expected, abs=1e-6)
    assert uncertainty(measure, votes.astype(np.float32)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("measure", "confidence"),
    [
        ("top", 1 / 2),
        ("max", 1 / 3),
        ("diff", 1 / 4),
        ("ent", 1 - 1.5 / 2),
        ("kl", 1 - 1.5 / 2),
        ("euc", (1 / 8 / (3 / 4)) ** 0.5),
        ("man", 0.5 / 1.5),
        ("ws", 0.125 / 0.375),
        ("che", 0.25 / 0.75),
        ("ks", 0.25 / 0.75),
        ("js", ((1.90564 - 1.75) / (1.54879 - 1)) ** 0.5),
    ],
)
def test_value_worked_by_hand(measure, confidence):
    verdict = np.array([[0.25, 0.5, 0, 0.25]])
    assert uncertainty(measure, verdict) == pytest.approx([1 - confidence], abs=1e-4)


@pytest.mark.parametrize("measure", sorted(MEASURES.keys() - {"top"}))
def test_certain_is_zero_and_uniform_is_one(measure):
    scores = uncertainty(measure, np.array([[0, 1, 0], [1 / 3] * 3], np.float32))
    assert scores.dtype == np.float32
    assert scores == pytest.approx([0, 1], abs=1e-3)
    assert 0 <= scores.min() <= scores.max() <= 1
    assert uncertainty(measure, np.empty((0, 3))).shape == (0,)


def test_margin_sees_a_runner_up_that_comes_first():
    assert uncertainty("diff", np.array([[0.45, 0.55]])) == pytest.approx([0.9])


@pytest.mark.parametrize(
    ("measure", "threshold", "tops", "asked"),
    [
        ("diff", 0.8, [0.89, 0.9, 0.91], [True, True, False]),
        ("top", 0.7, [0.69, 0.7, 0.71], [True, False, False]),
        ("ent", 0.2, [0.96, 0.98], [True, False]),
        ("kl", 0.8, [0.96, 0.98], [True, False]),
    ],
)
def test_thresholds_follow_the_papers(measure, threshold, tops, asked):
    verdicts = np.array([[top, 1 - top] for top in tops], np.float32)
    assert is_uncertain(measure, threshold, uncertainty(measure, verdicts)).tolist() == asked


def test_unknown_measure_is_refused_with_the_choices():
    with pytest.raises(BadInput, match=r'"gini".*diff'):
        uncertainty("gini", np.eye(2))
