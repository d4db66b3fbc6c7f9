"""How sure a model is of each flow: the ten measures of Dietz et al., and HEAL's.

Each maps probabilities (flows, classes) to a confidence (flows,) that is 1 for a certain verdict
and 0 for a uniform one. Only `top` is not normalised: a uniform verdict gives 1 / classes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowsift.flows.errors import BadInput

Probabilities = NDArray[np.floating[Any]]
Scores = NDArray[np.floating[Any]]
Measure = Callable[[Probabilities], Scores]

# A forest's votes land exactly on round thresholds, and rounding must not pick the side.
TIE = 1e-6


def top(probabilities: Probabilities) -> Scores:
    scores: Scores = probabilities.max(axis=1)
    return scores


def maximum(probabilities: Probabilities) -> Scores:
    classes: int = probabilities.shape[1]
    return (top(probabilities) * classes - 1) / (classes - 1)


def margin(probabilities: Probabilities) -> Scores:
    """Gap between the two likeliest classes."""
    if probabilities.shape[1] == 2:  # The usual case, and a sort costs for each row.
        return np.abs(probabilities[:, 0] - probabilities[:, 1])
    ranked = np.sort(probabilities, axis=1)
    return ranked[:, -1] - ranked[:, -2]


def negentropy(probabilities: Probabilities) -> Scores:
    """1 - normalised entropy, which equals the normalised KL divergence from uniform."""
    scores: Scores = 1 - _entropy(probabilities) / np.log(probabilities.shape[1])
    return scores


def _from_uniform(distance: Callable[[Probabilities, float], Any]) -> Measure:
    """A distance from the uniform verdict, as a share of a certain verdict's."""

    def measure(probabilities: Probabilities) -> Scores:
        classes = probabilities.shape[1]
        furthest = distance(np.eye(1, classes), 1 / classes)
        scores: Scores = distance(probabilities.astype(np.float64), 1 / classes) / furthest
        return scores

    return measure


def _entropy(p: Probabilities) -> Any:
    return -(p * np.log(np.where(p > 0, p, 1), dtype=np.float64)).sum(axis=1)


def _kolmogorov_smirnov(p: Probabilities, u: float) -> Any:
    return np.maximum((p < u - TIE).mean(axis=1), (p > u + TIE).mean(axis=1))


def _jensen_shannon(p: Probabilities, u: float) -> Any:
    divergence = _entropy((p + u) / 2) - (_entropy(p) - np.log(u)) / 2
    return np.sqrt(np.maximum(divergence, 0))


# As in the authors' code, `ws` and `ks` take the probabilities and the uniform values as two
# samples. All mass then moves to one point, which makes `ws` the same measure as `man`.
MEASURES: dict[str, Measure] = {
    "max": maximum,
    "diff": margin,
    "ent": negentropy,
    "euc": _from_uniform(lambda p, u: np.linalg.norm(p - u, axis=1)),
    "man": _from_uniform(lambda p, u: np.abs(p - u).sum(axis=1)),
    "che": _from_uniform(lambda p, u: np.abs(p - u).max(axis=1)),
    "ws": _from_uniform(lambda p, u: np.abs(p - u).mean(axis=1)),
    "ks": _from_uniform(_kolmogorov_smirnov),
    "kl": negentropy,
    "js": _from_uniform(_jensen_shannon),
    "top": top,
}


def uncertainty(measure: str, probabilities: Probabilities) -> NDArray[np.float32]:
    """1 - confidence: (flows, classes) -> (flows,), in [0, 1]."""
    if measure not in MEASURES:
        raise BadInput(f'there is no measure "{measure[:40]}": choose from {", ".join(MEASURES)}')
    if probabilities.shape[1] < 2:
        return np.zeros(len(probabilities), np.float32)
    scores = (1 - MEASURES[measure](probabilities)).astype(np.float32, copy=False)
    np.maximum(scores, 0, out=scores)
    np.minimum(scores, 1, out=scores)
    return scores


def is_uncertain(measure: str, threshold: float, uncertainty: Scores) -> NDArray[np.bool_]:
    """Which flows a threshold sends to review, by each paper's convention.

    Dietz et al. keep a flow whose confidence is above the threshold, or whose entropy is below
    it. HEAL keeps one whose top probability is at least the threshold.
    """
    if measure == "top":
        return uncertainty > 1 - threshold + TIE
    return uncertainty >= (threshold if measure == "ent" else 1 - threshold) - TIE
