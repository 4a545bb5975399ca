"""How the library compiles kernels that allocate nothing.

They are built without reference counts, which would cost a step more than its arithmetic.
"""

from typing import cast

import numba

from stream_hmm.compiled import Kernel

_OPTIONS = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def step(kernel: Kernel) -> Kernel:
    """Compile a kernel that becomes part of each kernel that calls it."""
    return cast(Kernel, numba.njit(forceinline=True, **_OPTIONS)(kernel))


def loop(kernel: Kernel) -> Kernel:
    """Compile a kernel that stays a call: a long loop, or a rare path."""
    return cast(Kernel, numba.njit(forceinline=False, **_OPTIONS)(kernel))
