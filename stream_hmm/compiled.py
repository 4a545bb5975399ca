"""How this package compiles its hot loops: on first use, cached on disk, without the GIL.

Fast-math stays off, as reordered sums would make results depend on how the input is batched.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(kernel: Kernel) -> Kernel:
    """Compile a kernel that may allocate arrays."""
    return _cached(kernel)


def loop(kernel: Kernel) -> Kernel:
    """Compile a kernel that allocates nothing, and so can do without reference counts."""
    return _cached(kernel, _nrt=False, forceinline=False)


def step(kernel: Kernel) -> Kernel:
    """As `loop`, but compiled once and then made part of each kernel that calls it."""
    return _cached(kernel, _nrt=False, forceinline=True)


def inlined(kernel: Kernel) -> Kernel:
    """Copy a small function into its caller before compiling, which is quickest for one caller."""
    return cast(Kernel, numba.njit(inline="always", error_model="numpy")(kernel))


def _cached(kernel: Kernel, **options: bool) -> Kernel:
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        kernel
    )
    # With neither the package nor the home folder writable, every run compiles afresh.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(Kernel, dispatcher)


@inlined
def rounded(value: float) -> float:
    """To the six decimals that outputs carry, and never minus zero."""
    return float(np.rint(value * 1e6) / 1e6 + 0.0)
