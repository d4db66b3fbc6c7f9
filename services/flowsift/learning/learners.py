"""The learners that an ensemble can have. A new one is a function and a line in LEARNERS."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingClassifier,
)
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from flowsift.learning.extra_trees import QuickExtraTrees
from flowsift.learning.forest import QuickForest
from flowsift.learning.labels import Ids, Matrix

Estimator = Any

MAX_PROTOTYPES = 256
_FAMILIES = {
    "forest": {"decision_tree", "random_forest", "bagging", "extra_trees", "smooth_trees"},
    "boosting": {"gradient_boosting", "xgboost", "boosted_trees"},
    "neighbours": {"knn", "prototypes"},
    "linear": {"logistic_regression", "linear_svc"},
}


@dataclass(frozen=True)
class Recipe:
    """What a learner needs to know besides its rows."""

    seed: int
    trees: int
    top_features: int | None = None


def _linear_svc(recipe: Recipe, targets: Ids) -> Estimator:
    # Calibration needs every class in every fold; failing that, it uses the training rows.
    rows = np.arange(len(targets))
    folds = 3 if np.bincount(targets).min() >= 3 else [(rows, rows)]
    return _scaled(CalibratedClassifierCV(LinearSVC(random_state=recipe.seed), cv=folds))


def _boosted_trees(recipe: Recipe, targets: Ids) -> Estimator:
    """XGBoost, kept small: few rounds, coarse bins, and leaves that a single flow can earn."""
    return XGBClassifier(
        n_estimators=30,
        max_depth=5,
        max_bin=64,
        colsample_bytree=0.4,
        min_child_weight=0.3,
        n_jobs=1,
        random_state=recipe.seed,
    )


def _smooth_leaf(targets: Ids) -> int:
    """Leaves large enough to outvote a wrong label, and small enough for the smallest class."""
    return int(np.clip(np.bincount(targets).min() // 25, 2, 6 + len(targets) // 20_000))


def _scaled(estimator: Estimator) -> Estimator:
    return make_pipeline(StandardScaler(), estimator)


LEARNERS: dict[str, Callable[[Recipe, Ids], Estimator]] = {
    "logistic_regression": lambda r, y: _scaled(LogisticRegression(max_iter=200)),
    "knn": lambda r, y: _scaled(KNeighborsClassifier(min(5, len(y)), algorithm="brute")),
    "linear_svc": _linear_svc,
    "decision_tree": lambda r, y: DecisionTreeClassifier(random_state=r.seed),
    "random_forest": lambda r, y: QuickForest(r.trees, max_depth=20, random_state=r.seed),
    "bagging": lambda r, y: BaggingClassifier(random_state=r.seed),
    "gradient_boosting": lambda r, y: GradientBoostingClassifier(random_state=r.seed),
    "xgboost": lambda r, y: XGBClassifier(n_jobs=1, random_state=r.seed),
    "extra_trees": lambda r, y: QuickExtraTrees(r.trees, 1 + len(y) // 20_000, r.seed),
    "smooth_trees": lambda r, y: QuickExtraTrees(r.trees, _smooth_leaf(y), r.seed),
    "boosted_trees": _boosted_trees,
    "prototypes": lambda r, y: _scaled(
        KNeighborsClassifier(min(3, len(y)), weights="distance", algorithm="brute")
    ),
    "mlp": lambda r, y: _scaled(MLPClassifier((64, 32), max_iter=300, random_state=r.seed)),
}


def family(name: str) -> str:
    """Learners of one family make much the same mistakes."""
    return next((key for key, names in _FAMILIES.items() if name in names), name)


def fit(name: str, recipe: Recipe, features: Matrix, targets: Ids) -> Estimator:
    """`targets` are 0 to classes - 1, with none absent."""
    if name == "prototypes" and len(targets) > MAX_PROTOTYPES:
        order = np.random.default_rng(recipe.seed).permutation(len(targets))
        firsts = order[np.unique(targets[order], return_index=True)[1]]
        rows = np.union1d(firsts, order[: max(MAX_PROTOTYPES - len(firsts), 0)])
        features, targets = features[rows], targets[rows]
    estimator = LEARNERS[name](recipe, targets)
    if recipe.top_features and np.ptp(features, axis=0).any():
        own = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
        selection = VarianceThreshold(), MinMaxScaler(), SelectKBest(k=recipe.top_features)
        estimator = make_pipeline(*selection, *own)
    # On a handful of rows, solvers stop early and features are constant. The scores tell.
    with warnings.catch_warnings(action="ignore"):
        return estimator.fit(features, targets)
