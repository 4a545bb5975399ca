"""The one way in which this package compiles a hot loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(kernel: Kernel) -> Kernel:
    """Compile on first use, cache on disk, and release the GIL while running.

    Fast-math stays off: reordered sums would make results depend on how the input is batched.
    """
    return cast(Kernel, numba.njit(cache=True, nogil=True, error_model="numpy")(kernel))


def inlined(kernel: Kernel) -> Kernel:
    """Compile a small step into its callers, which saves a call and its reference counting."""
    return cast(Kernel, numba.njit(inline="always", error_model="numpy")(kernel))


@inlined
def rounded(value: float) -> float:
    """To the six decimals that outputs carry, and never minus zero."""
    return float(np.rint(value * 1e6) / 1e6 + 0.0)
