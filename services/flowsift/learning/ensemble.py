"""Scores learners on flows that they were not trained on, and chooses those that vote."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from imblearn.over_sampling import SMOTE

from flowsift.learning import learners
from flowsift.learning.labels import Floats, Ids, Mask, Matrix
from flowsift.learning.learners import Estimator, Recipe

FOLDS = 3
MAX_SCORED = 6_000
MAX_BALANCED = 20_000


@dataclass(frozen=True, eq=False)
class Table:
    """Training rows. `targets` run from 0, and `folds` is -1 for a row that is never scored."""

    features: Matrix
    targets: Ids
    folds: Ids

    def take(self, rows: Mask | Ids) -> Table:
        return Table(self.features[rows], self.targets[rows], self.folds[rows])


def deal_folds(fingerprints: Ids, targets: Ids, scorable: Mask, seed: int) -> Ids:
    """Stratified, with equal flows together. A class's only flow stays in every training fold."""
    folds = np.full(len(targets), -1)
    rng = np.random.default_rng(seed)
    dealt = 0
    for target in np.unique(targets):
        rows = np.flatnonzero((targets == target) & scorable)
        distinct, group = np.unique(fingerprints[rows], return_inverse=True)
        if len(distinct) > 1:
            folds[rows] = (dealt + rng.permutation(len(distinct))[group]) % FOLDS
            dealt += len(distinct)
    return folds


def scoring_sample(targets: Ids, folds: Ids, seed: int) -> Ids:
    """At most about MAX_SCORED rows, with every class in every fold that had it."""
    order = np.random.default_rng(seed).permutation(len(targets))
    cells = targets[order] * (FOLDS + 1) + folds[order]
    firsts = order[np.unique(cells, return_index=True)[1]]
    return np.union1d(order[:MAX_SCORED], firsts)


def balanced(table: Table, seed: int) -> tuple[Matrix, Ids]:
    """SMOTE. A class with one example has nothing to interpolate, and stays as it is."""
    sizes = np.bincount(table.targets)
    goal = min(int(sizes.max()), MAX_BALANCED)
    short = {int(target): goal for target in np.flatnonzero((sizes > 1) & (sizes < goal))}
    if not short:
        return table.features, table.targets
    neighbours = min(5, sizes[list(short)].min() - 1)
    smote = SMOTE(sampling_strategy=short, k_neighbors=neighbours, random_state=seed)
    features, targets = smote.fit_resample(table.features, table.targets)
    return features, targets


def fit_all(
    names: Iterable[str], recipe: Recipe, table: Table, smote: bool
) -> Iterator[tuple[str, Estimator]]:
    features, targets = balanced(table, recipe.seed) if smote else (table.features, table.targets)
    for name in names:
        yield name, learners.fit(name, recipe, features, targets)


def out_of_fold(
    names: Iterable[str], recipe: Recipe, table: Table, smote: bool
) -> dict[str, Floats]:
    """Each learner's probabilities (scored rows, classes). SMOTE sees the training folds only."""
    scored = table.take(table.folds >= 0)
    votes = {name: np.zeros((len(scored.targets), table.targets.max() + 1)) for name in names}
    for fold in np.unique(scored.folds):
        held = scored.folds == fold
        for name, fitted in fit_all(votes, recipe, table.take(table.folds != fold), smote):
            votes[name][held] = fitted.predict_proba(scored.features[held])
    return votes
