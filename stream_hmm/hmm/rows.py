"""Short rows of floats, which NumPy's own operations make slow inside a kernel."""

import math

import numpy as np

from stream_hmm.compiled import step
from stream_hmm.hmm.lanes import LANES, in_lanes, load, spread, store
from stream_hmm.hmm.types import Floats


def aligned(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no load of eight has to straddle two."""
    size = math.prod(shape)
    spare = np.zeros(size + LANES)
    first = -(spare.ctypes.data // spare.itemsize) % LANES
    return spare[first : first + size].reshape(shape)


def pad(rows: Floats, copies: bool = False) -> Floats:
    """A copy with rows of a multiple of eight: filled with zeros, or copies of the last entry."""
    size = rows.shape[-1]
    padded = aligned(*rows.shape[:-1], size + -size % LANES)
    padded[..., :size] = rows
    if copies:
        padded[..., size:] = rows[..., -1:]
    return padded


def pad_square(matrix: Floats) -> Floats:
    return pad(pad(matrix.T).T)


@step
def clear(row: Floats) -> None:
    whole = in_lanes(row, row)
    for i in range(0, whole, LANES):
        store(row, i, spread(0.0))
    for i in range(whole, len(row)):
        row[i] = 0.0


@step
def copy_into(out: Floats, row: Floats) -> None:
    whole = in_lanes(out, row)
    for i in range(0, whole, LANES):
        store(out, i, load(row, i))
    for i in range(whole, len(out)):
        out[i] = row[i]


@step
def add_into(out: Floats, row: Floats) -> None:
    whole = in_lanes(out, row)
    for i in range(0, whole, LANES):
        store(out, i, load(out, i) + load(row, i))
    for i in range(whole, len(out)):
        out[i] += row[i]
