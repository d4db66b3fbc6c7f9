"""Kernels have one signature each, so `warm` can compile all that will ever run."""

from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numba
from numba.extending import register_jitable

OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


class Kernel:
    def __init__(self, function: Callable[..., Any], signature: str) -> None:
        # numba names a cache file after the function, and would miss a change in what it calls.
        digest = blake2b(_SOURCES + signature.encode(), digest_size=6).hexdigest()
        named = FunctionType(function.__code__, function.__globals__)
        named.__qualname__ = f"{function.__name__}_{digest}"
        try:
            self._dispatcher = numba.njit(cache=True, **OPTIONS)(named)
        except RuntimeError:  # No folder is writable.
            self._dispatcher = numba.njit(**OPTIONS)(named)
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


def part[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that only kernels call."""
    return cast(Function, register_jitable(**OPTIONS)(function))


def warm() -> None:
    """Compiles every kernel, or loads it from the disk cache."""
    for each in _KERNELS:
        each.load()
