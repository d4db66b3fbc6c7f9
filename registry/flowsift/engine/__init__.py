"""Fitted estimators as flat arrays (`convert`), and the kernels that run them (`kernels`).

Running a model needs NumPy and numba only; the source libraries are imported when one is compiled.
"""

from typing import Any

from flowsift.engine.compiled import Compiled, from_data
from flowsift.engine.kernels.jit import warm

__all__ = ["Compiled", "compile_estimator", "from_data", "warm"]


def compile_estimator(fitted: Any) -> Compiled:
    """Copies a fitted scikit-learn or XGBoost classifier, or raises BadInput saying why not."""
    from flowsift.engine.convert.estimators import convert, count_features

    model = convert(fitted)
    return Compiled(model, fitted.classes_, count_features(fitted))
