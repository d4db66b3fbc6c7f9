"""Which estimators compile, and those that are made of others."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.svm import LinearSVC
from sklearn.utils.validation import check_is_fitted

from flowsift.engine.convert import boosters, linear, steps, trees
from flowsift.engine.convert.refusal import SEVERAL_LABELS, refuse_if
from flowsift.engine.model import Model
from flowsift.engine.neighbours import Neighbours
from flowsift.engine.network import Network
from flowsift.engine.vote import Vote


def convert(fitted: Any) -> Model:
    uncalibrated = isinstance(fitted, LinearSVC)
    refuse_if(uncalibrated, fitted, "it has no probabilities. Wrap it in CalibratedClassifierCV")
    model: Model = _look_up(CLASSIFIERS, fitted, "predict_proba")(fitted)
    return model


def count_features(fitted: Any) -> int:
    if hasattr(fitted, "steps"):
        return count_features([*_transformers(fitted.steps[:-1]), fitted.steps[-1][1]][0])
    return int(fitted.n_features_in_)


def _look_up(table: dict[str, Any], fitted: Any, method: str) -> Any:
    """A subclass counts as its parent as long as it predicts in the same way."""
    for kind in type(fitted).__mro__:
        if kind.__name__ in table:
            try:
                check_is_fitted(fitted)
            except NotFittedError:
                refuse_if(True, fitted, "it is not fitted")
            return table[kind.__name__]
        if method in vars(kind):
            break
    return refuse_if(True, fitted, f"the engine takes {', '.join(table)}")


def _through(fitted: Any, last: Callable[[Any], Model]) -> Model:
    """`last` of the estimator, behind the steps of any pipelines around it."""
    if not hasattr(fitted, "steps"):
        return last(fitted)
    model = _through(fitted.steps[-1][1], last)
    for step in reversed(_transformers(fitted.steps[:-1])):
        model = _look_up(steps.TRANSFORMERS, step, "transform")(step, model)
    return model


def _transformers(named: list[tuple[str, Any]]) -> list[Any]:
    found = []
    for _, step in named:
        if hasattr(step, "steps"):
            found += _transformers(step.steps)
        # Samplers act only while fitting.
        elif step not in (None, "passthrough") and not hasattr(step, "fit_resample"):
            found.append(step)
    return found


def _voting(fitted: Any) -> Model:
    refuse_if(fitted.voting != "soft", fitted, 'only voting="soft" gives probabilities')
    given = [1] * len(fitted.estimators) if fitted.weights is None else fitted.weights
    weights = [w for w, (_, e) in zip(given, fitted.estimators, strict=True) if e != "drop"]
    return Vote(tuple(map(convert, fitted.estimators_)), np.array(weights, np.float32))


def _calibrated(fitted: Any) -> Model:
    folds = [
        _through(fold.estimator, partial(linear.calibrated, fold=fold))
        for fold in fitted.calibrated_classifiers_
    ]
    bare = [fold for fold in folds if isinstance(fold, Network)]
    if len(bare) == len(folds):
        return Network((np.hstack([fold.layers[0] for fold in bare]),), "identity", bare[0].link)
    return Vote(tuple(folds), np.ones(len(folds), np.float32))


def _neighbours(fitted: Any) -> Model:
    power = {"euclidean": 2, "l2": 2, "manhattan": 1, "l1": 1, "cityblock": 1}.get(
        fitted.effective_metric_, 0
    )
    refuse_if(not power, fitted, "its metric must be Euclidean or Manhattan")
    refuse_if(callable(fitted.weights), fitted, 'its weights must be "uniform" or "distance"')
    refuse_if(fitted.outputs_2d_, fitted, SEVERAL_LABELS)
    k, points = int(fitted.n_neighbors), fitted._fit_X
    refuse_if(k > points.shape[0], fitted, f"it wants {k} neighbours among {points.shape[0]} rows")
    refuse_if(not isinstance(points, np.ndarray), fitted, "it was fitted on a sparse matrix")
    points = points.astype(np.result_type(points, np.float32), order="C")
    return Neighbours(points, fitted._y.astype(np.int32), k, power, fitted.weights == "distance")


CLASSIFIERS: dict[str, Callable[[Any], Model]] = {
    "LogisticRegression": linear.logistic,
    "CalibratedClassifierCV": _calibrated,
    "MLPClassifier": linear.perceptron,
    "KNeighborsClassifier": _neighbours,
    "DecisionTreeClassifier": trees.single,
    "RandomForestClassifier": trees.forest,
    "ExtraTreesClassifier": trees.forest,
    "BaggingClassifier": trees.bagging,
    "GradientBoostingClassifier": trees.boosting,
    "XGBClassifier": boosters.xgboost,
    "VotingClassifier": _voting,
    "Pipeline": lambda fitted: _through(fitted, convert),
}
