"""The transformers that a pipeline may hold."""

from collections.abc import Callable
from typing import Any

import numpy as np

from flowsift.engine.convert.refusal import refuse_if
from flowsift.engine.model import Array, Model
from flowsift.engine.transforms import Clip, Impute, MinMax, Select, Standardise


def _standard(step: Any, then: Model) -> Model:
    centre, scale = step.mean_ if step.with_mean else None, step.scale_
    return Standardise(_or(centre, 0, step), _or(scale, 1, step), True, then)


def _robust(step: Any, then: Model) -> Model:
    return Standardise(_or(step.center_, 0, step), _or(step.scale_, 1, step), False, then)


def _or(values: Array | None, neutral: float, step: Any) -> Array:
    return np.full(step.n_features_in_, neutral, np.float32) if values is None else values.copy()


def _min_max(step: Any, then: Model) -> Model:
    if step.clip:
        then = Clip(np.array(step.feature_range, np.float64), then)
    return MinMax(step.scale_.copy(), step.min_.copy(), then)


def _selector(step: Any, then: Model) -> Model:
    return _keep(step.get_support(), then)


def _keep(mask: Array, then: Model) -> Model:
    return then if mask.all() else Select(np.flatnonzero(mask).astype(np.int32), then)


def _imputer(step: Any, then: Model) -> Model:
    missing = step.missing_values
    refuse_if(not isinstance(missing, float) or missing == missing, step, "it must fill NaN")
    refuse_if(step.add_indicator, step, "add_indicator is not supported")
    fill = step.statistics_.astype(np.float64)
    # The imputer rounds its statistics to the type it was fitted on.
    rounded = fill.astype(step._fit_dtype) if step._fit_dtype == np.float32 else fill
    return Impute(rounded, _keep(~np.isnan(fill) | step.keep_empty_features, then))


TRANSFORMERS: dict[str, Callable[[Any, Model], Model]] = {
    "StandardScaler": _standard,
    "RobustScaler": _robust,
    "MinMaxScaler": _min_max,
    "VarianceThreshold": _selector,
    "SelectKBest": _selector,
    "SimpleImputer": _imputer,
}
