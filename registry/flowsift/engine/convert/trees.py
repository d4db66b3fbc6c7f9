"""scikit-learn's trees, alone and in ensembles."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier

from flowsift.engine.convert.refusal import SEVERAL_LABELS, refuse_if
from flowsift.engine.forest import Forest
from flowsift.engine.model import Array


def single(fitted: Any) -> Forest:
    return forest(fitted, [fitted])


def forest(fitted: Any, trees: Sequence[Any] = ()) -> Forest:
    refuse_if(fitted.n_outputs_ > 1, fitted, SEVERAL_LABELS)
    trees = trees or fitted.estimators_
    return _mean(trees, [tree.tree_.value for tree in trees])


def bagging(fitted: Any) -> Forest:
    trees, values = fitted.estimators_, []
    refuse_if(not isinstance(trees[0], DecisionTreeClassifier), fitted, "it must bag trees")
    for tree in trees:
        values.append(np.zeros((tree.tree_.node_count, 1, fitted.n_classes_)))
        values[-1][..., tree.classes_.astype(np.intp)] = tree.tree_.value
    model = _mean(trees, values)
    owner = np.repeat(np.arange(len(trees)), model.sizes)
    columns = np.array(fitted.estimators_features_, np.int32)
    return replace(model, feature=columns[owner, model.feature])


def boosting(fitted: Any) -> Forest:
    prior = isinstance(fitted.init_, DummyClassifier) and fitted.init_.strategy == "prior"
    refuse_if(not prior and fitted.init_ != "zero", fitted, 'its init must be None or "zero"')
    trees, scores = fitted.estimators_.ravel(), fitted.estimators_.shape[1]
    base = fitted._raw_predict_init(np.zeros((1, fitted.n_features_in_), np.float32))[0]
    factor = 2.0 if fitted.loss == "exponential" else 1.0
    return replace(
        _mean(trees, [tree.tree_.value for tree in trees]),
        outputs=np.arange(len(trees), dtype=np.int32) % scores,
        base=factor * base,
        scale=factor * float(fitted.learning_rate),
        link="logistic" if scores == 1 else "softmax",
    )


def _mean(trees: Sequence[Any], values: Sequence[Array]) -> Forest:
    tables = [tree.tree_.__getstate__()["nodes"] for tree in trees]
    # Joined as bytes, since NumPy copies records field by field.
    nodes = np.concatenate([table.view(np.uint8) for table in tables]).view(tables[0].dtype)
    left = nodes["left_child"].astype(np.int32)
    leaves = np.concatenate(values)[:, 0].compress(left < 0, axis=0)
    return Forest(
        sizes=np.array([len(table) for table in tables], np.int32),
        outputs=np.zeros(len(tables), np.int32),
        feature=nodes["feature"].astype(np.int32).clip(0),
        threshold=_round_down(np.ascontiguousarray(nodes["threshold"])),
        left=left,
        right=nodes["right_child"].astype(np.int32),
        missing_left=nodes["missing_go_to_left"].astype(np.uint8),
        values=leaves.astype(np.float32),
        base=np.zeros(leaves.shape[1]),
        scale=1 / len(tables),
        link="identity",
    )


def _round_down(threshold: Array) -> Array:
    """A float32 is at most a float64 exactly when it is at most the float32 below that."""
    near = threshold.astype(np.float32)
    bits = near.view(np.int32)
    bits -= (near > threshold) * (bits >> 31 | 1)
    return near
