"""Linear models and perceptrons as dense layers."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from flowsift.engine.convert.refusal import refuse_if
from flowsift.engine.model import Array
from flowsift.engine.network import Network


def logistic(fitted: Any) -> Network:
    layer = _layer(fitted)
    return Network((layer,), "identity", "logistic" if layer.shape[1] == 1 else "softmax")


def calibrated(estimator: Any, fold: Any) -> Network:
    """One fold of a CalibratedClassifierCV, with the calibration folded into the weights."""
    linear = isinstance(estimator, LinearSVC | LogisticRegression)
    refuse_if(not linear, estimator, "only LinearSVC and LogisticRegression can be calibrated")
    refuse_if(fold.method == "isotonic", estimator, "isotonic calibration is not supported")
    layer, binary = _layer(estimator).astype(np.float64), len(fold.classes) == 2
    if fold.method == "temperature":
        refuse_if(len(estimator.classes_) < len(fold.classes), estimator, "a fold lacks a class")
        layer *= float(fold.calibrators[0].beta_) * (2 if binary else 1)
        return Network((layer,), "identity", "logistic" if binary else "softmax")
    layer *= [-float(sigmoid.a_) for sigmoid in fold.calibrators]
    layer[-1] -= [float(sigmoid.b_) for sigmoid in fold.calibrators]
    if binary:
        return Network((layer,), "identity", "logistic")
    # A class that the fold never saw gets a score whose sigmoid is 0.
    full = np.zeros((len(layer), len(fold.classes)))
    full[-1] = -1e4
    full[:, np.searchsorted(fold.classes, estimator.classes_)[: layer.shape[1]]] = layer
    return Network((full,), "identity", "sigmoids")


def perceptron(fitted: Any) -> Network:
    refuse_if(len(fitted.classes_) < 2, fitted, "it knows only one class")
    several = fitted.out_activation_ == "logistic" and fitted.n_outputs_ > 1
    refuse_if(several, fitted, "it predicts several labels for each flow")
    layers = tuple(map(np.vstack, zip(fitted.coefs_, fitted.intercepts_, strict=True)))
    return Network(layers, fitted.activation, fitted.out_activation_)


def _layer(fitted: Any) -> Array:
    refuse_if(not isinstance(fitted.coef_, np.ndarray), fitted, "call densify() first")
    return np.vstack([fitted.coef_.T, np.broadcast_to(fitted.intercept_, len(fitted.coef_))])
