"""Linear models and perceptrons as dense layers."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from flowsift.engine.convert.refusal import SEVERAL_LABELS, refuse_if
from flowsift.engine.isotonic import Isotonic
from flowsift.engine.model import Array
from flowsift.engine.network import Network


def logistic(fitted: Any) -> Network:
    layer = _layer(fitted)
    return Network((layer,), "identity", "logistic" if layer.shape[1] == 1 else "softmax")


def calibrated(estimator: Any, fold: Any) -> Network | Isotonic:
    """One fold of a CalibratedClassifierCV. Sigmoid and temperature fold into the weights."""
    linear = isinstance(estimator, LinearSVC | LogisticRegression)
    refuse_if(not linear, estimator, "only LinearSVC and LogisticRegression can be calibrated")
    layer, binary = _layer(estimator).astype(np.float64), len(fold.classes) == 2
    outputs = np.searchsorted(fold.classes, estimator.classes_)[: layer.shape[1]] + binary
    if fold.method == "isotonic":
        curves = [np.array([c.X_thresholds_, c.y_thresholds_], float) for c in fold.calibrators]
        return Isotonic(layer, tuple(curves), outputs.astype(np.int32))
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
    full[:, outputs] = layer
    return Network((full,), "identity", "sigmoids")


def perceptron(fitted: Any) -> Network:
    refuse_if(len(fitted.classes_) < 2, fitted, "it knows only one class")
    several = fitted.out_activation_ == "logistic" and fitted.n_outputs_ > 1
    refuse_if(several, fitted, SEVERAL_LABELS)
    layers = tuple(map(np.vstack, zip(fitted.coefs_, fitted.intercepts_, strict=True)))
    return Network(layers, fitted.activation, fitted.out_activation_)


def _layer(fitted: Any) -> Array:
    refuse_if(not isinstance(fitted.coef_, np.ndarray), fitted, "call densify() first")
    return np.vstack([fitted.coef_.T, np.broadcast_to(fitted.intercept_, len(fitted.coef_))])
