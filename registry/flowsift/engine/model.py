"""What every kind of model is: data that can check itself and become a function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from flowsift.flows.errors import BadInput

Array = NDArray[Any]
Probabilities = NDArray[np.float32]
FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


@dataclass(frozen=True)
class Program:
    """`run` takes aligned float32 or float64 (flows, features), and returns a new array."""

    run: Callable[[Array], Probabilities]
    cost: float


class Model(Protocol):
    def prepare(self, features: int, classes: int) -> Program:
        """Checks all that the kernels take on trust, and lays the arrays out for them."""


def require(holds: object, what: str) -> None:
    if not holds:
        raise BadInput(f"the model is damaged: {what}")


def check_array(name: str, array: Array, dtypes: tuple[Any, ...], *shape: int | None) -> None:
    """None in `shape` stands for any length."""
    require(array.dtype in dtypes, f'"{name}" holds {array.dtype}')
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    require(fits, f'"{name}" has the shape {array.shape}')


def check_finite(name: str, array: Array, dtypes: tuple[Any, ...], *shape: int | None) -> None:
    check_array(name, array, dtypes, *shape)
    require(np.isfinite(array).all(), f'"{name}" is not finite')


def check_indices(name: str, array: Array, length: int | None, low: int, end: int) -> None:
    check_array(name, array, (np.int32,), length)
    require(array.size, f'"{name}" is empty')
    require(low <= array.min() and array.max() < end, f'"{name}" is out of range')
