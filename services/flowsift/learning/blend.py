"""Turns out-of-fold predictions into the members' weights and the vote's calibration."""

import numpy as np
from scipy.optimize import minimize_scalar, nnls

from flowsift.learning.labels import Floats, Ids
from flowsift.learning.learners import family

LEAST_WEIGHT = 0.1
PULL = 3.0
"""Flows' worth of evidence for equal weights, which decides when there are few labels."""


def weigh(votes: dict[str, Floats], truth: Ids) -> dict[str, float]:
    """Weights that minimise the vote's Brier score, heaviest first, of at least two families."""
    names, classes = list(votes), next(iter(votes.values())).shape[1]
    pull = np.sqrt(PULL) * np.eye(len(names))
    design = np.vstack([np.column_stack([vote.ravel() for vote in votes.values()]), pull])
    goal = np.concatenate([np.eye(classes)[truth].ravel(), pull.mean(axis=1)])
    found = nnls(design, goal)[0]
    found /= found.sum()
    errors = np.square(design - goal[:, None]).sum(axis=0)
    kept: dict[str, float] = {}
    for at in np.lexsort((errors, -found)):
        families = {family(name) for name in kept}
        if found[at] >= LEAST_WEIGHT or (len(families) < 2 and family(names[at]) not in families):
            kept[names[at]] = max(float(found[at]), LEAST_WEIGHT)
    return {name: weight / sum(kept.values()) for name, weight in kept.items()}


def sharpness(vote: Floats, truth: Ids, mass: Floats) -> float:
    """The power that calibrates the vote. `mass` is how much traffic each row stands for."""
    right = vote.argmax(axis=1) == truth

    def error(log_power: float) -> float:
        raised = vote ** np.exp(log_power)
        top = raised.max(axis=1) / raised.sum(axis=1)
        return float(mass @ np.square(top - right) + 0.5 * log_power**2)

    return float(np.exp(minimize_scalar(error, bounds=(-1, 1.5), method="bounded").x))
