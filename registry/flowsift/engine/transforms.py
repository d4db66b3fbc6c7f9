"""Steps that change the features and hand them to another model.

Each rounds exactly as scikit-learn does, in the input's own precision: a last bit can decide
which way a tree goes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from flowsift.engine.model import (
    FLOATS,
    Array,
    Model,
    Program,
    check_array,
    check_finite,
    check_indices,
)

COST_PER_FEATURE = 0.00045


@dataclass(frozen=True, eq=False)
class Select:
    columns: Array
    then: Model

    def prepare(self, features: int, classes: int) -> Program:
        check_indices("columns", self.columns, None, 0, features)
        columns = self.columns.astype(np.intp)
        return _before(self.then, len(columns), classes, lambda X: X[:, columns])


@dataclass(frozen=True, eq=False)
class Impute:
    fill: Array
    then: Model

    def prepare(self, features: int, classes: int) -> Program:
        check_array("fill", self.fill, FLOATS, features)
        fill = {dtype: self.fill.astype(dtype) for dtype in FLOATS}
        return _before(
            self.then, features, classes, lambda X: np.where(np.isnan(X), fill[X.dtype], X)
        )


@dataclass(frozen=True, eq=False)
class Standardise:
    """(X - centre) / scale. With `narrow`, both are first rounded to the input's precision."""

    centre: Array
    scale: Array
    narrow: bool
    then: Model

    def prepare(self, features: int, classes: int) -> Program:
        check_array("centre", self.centre, FLOATS, features)
        check_array("scale", self.scale, FLOATS, features)
        step = _in_turn(np.subtract, self.centre, np.divide, self.scale, self.narrow)
        return _before(self.then, features, classes, step)


@dataclass(frozen=True, eq=False)
class MinMax:
    """X * scale + offset."""

    scale: Array
    offset: Array
    then: Model

    def prepare(self, features: int, classes: int) -> Program:
        check_array("scale", self.scale, FLOATS, features)
        check_array("offset", self.offset, FLOATS, features)
        step = _in_turn(np.multiply, self.scale, np.add, self.offset, narrow=False)
        return _before(self.then, features, classes, step)


@dataclass(frozen=True, eq=False)
class Clip:
    bounds: Array
    then: Model

    def prepare(self, features: int, classes: int) -> Program:
        check_finite("bounds", self.bounds, FLOATS, 2)
        low, high = self.bounds.tolist()
        return _before(self.then, features, classes, lambda X: X.clip(low, high))


def _in_turn(
    first: np.ufunc, a: Array, second: np.ufunc, b: Array, narrow: bool
) -> Callable[[Array], Array]:
    operands = {t: (a.astype(t), b.astype(t)) if narrow else (a, b) for t in FLOATS}

    def step(X: Array) -> Array:
        a, b = operands[X.dtype]
        out = np.empty_like(X)
        first(X, a, out)
        second(out, b, out)
        return out

    return step


def _before(then: Model, features: int, classes: int, step: Callable[[Array], Array]) -> Program:
    program = then.prepare(features, classes)
    run = program.run
    return Program(lambda X: run(step(X)), program.cost + COST_PER_FEATURE * features)
