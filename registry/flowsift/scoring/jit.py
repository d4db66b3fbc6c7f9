"""How the small kernels around the engine are compiled, and cached on disk.

They keep the GIL unless told otherwise: handing it over costs more than most of them take.
"""

from collections.abc import Callable
from typing import Any

from numba import njit, types


def kernel[Function: Callable[..., Any]](
    *arguments: Any, **options: Any
) -> Callable[[Function], Function]:
    """Given its arguments' types, a kernel is compiled on import, so that no call waits for it."""
    signatures = [arguments] if arguments else None
    decorator: Callable[[Function], Function]
    decorator = njit(signatures, cache=True, error_model="numpy", **options)
    return decorator


def given(dtype: Any, dimensions: int) -> Any:
    """The type of an array that a kernel only reads, so read-only buffers fit it too."""
    return types.Array(dtype, dimensions, "C", readonly=True)
