"""Turns out-of-fold predictions into a weighted ensemble that fits its cost budget."""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from flowsift.bundle.model import Member
from flowsift.engine import compile_estimator
from flowsift.learning.ensemble import Table, fit_all
from flowsift.learning.labels import Floats, Ids
from flowsift.learning.learners import Estimator, Recipe, family

_FORESTS = ("extra_trees", "smooth_trees", "random_forest")
FEWEST_TREES = 24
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


def fit_within(
    room: float, weights: dict[str, float], recipe: Recipe, table: Table, smote: bool
) -> tuple[Member, ...]:
    """Fits the members, then sheds trees and light members until they cost at most `room`.

    It stops at FEWEST_TREES a forest and two families, even if those cost more.
    """
    forests = {name: w for name, w in weights.items() if name in _FORESTS}
    fitted: dict[str, Estimator] = {}
    for name in weights:
        share = forests[name] / sum(forests.values()) if name in forests else 1
        count = min(max(round(share * recipe.trees), FEWEST_TREES), recipe.trees)
        fitted |= dict(fit_all([name], replace(recipe, trees=count), table, smote))
    models = {name: compile_estimator(estimator) for name, estimator in fitted.items()}
    while sum(model.cost() for model in models.values()) > room:
        lush = [n for n in models if n in forests and len(_trees(fitted[n])) > FEWEST_TREES]
        spare = [n for n in models if len({family(o) for o in models if o != n}) > 1]
        if lush:
            name = max(lush, key=lambda n: models[n].cost())
            trees = _trees(fitted[name])
            del trees[max(FEWEST_TREES, len(trees) * 3 // 4) :]
            models[name] = compile_estimator(fitted[name])
        elif spare:
            del models[min(spare, key=lambda n: weights[n] / models[n].cost())]
        else:
            break
    total = sum(weights[name] for name in models)
    return tuple(Member(name, weights[name] / total, model) for name, model in models.items())


def _trees(forest: Estimator) -> list[Estimator]:
    trees: list[Estimator] = (forest[-1] if hasattr(forest, "steps") else forest).estimators_
    return trees
