"""Copying and adding short rows, which NumPy's own forms make slow inside a kernel."""

from stream_hmm.hmm.jit import step
from stream_hmm.hmm.lanes import LANES, in_lanes, load, spread, store
from stream_hmm.hmm.types import Floats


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
