"""Kernels have one signature each, so `warm` can compile all that will ever run."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class Kernel:
    def __init__(self, function: Callable[..., Any], signature: str) -> None:
        self._dispatcher = numba.njit(cache=True, **OPTIONS)(function)
        self._signature = signature
        self._entry: Callable[..., Any] | None = None
        _KERNELS.append(self)

    def load(self) -> Callable[..., Any]:
        """The compiled function. It skips numba's dispatch, so arguments must fit exactly."""
        if self._entry is None:
            self._entry = self._dispatcher.compile(self._signature)
        return self._entry


_KERNELS: list[Kernel] = []


def kernel(signature: str) -> Callable[[Callable[..., Any]], Kernel]:
    return lambda function: Kernel(function, signature)


def part(function: Function) -> Function:
    """A function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **OPTIONS)(function))


def warm() -> None:
    """Compiles every kernel, or loads it from the disk cache."""
    for each in _KERNELS:
        each.load()
