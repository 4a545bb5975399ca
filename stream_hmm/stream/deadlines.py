"""A binary heap of live keys, soonest deadline first.

An entry is not moved when its key hears an event. It may therefore be early, never late, and is
corrected when it comes to the top. Ties go to the key that opened first.
"""

import numpy as np

from stream_hmm.arrays import Records
from stream_hmm.compiled import inlined, loop

DEADLINE = np.dtype([("due", "i8"), ("serial", "i8"), ("handle", "i8")])


@inlined
def _before(entry: np.void, due: int, serial: int) -> bool:
    return bool(entry["due"] < due or (entry["due"] == due and entry["serial"] < serial))


@inlined
def _write(entry: np.void, due: int, serial: int, handle: int) -> None:
    entry["due"] = due
    entry["serial"] = serial
    entry["handle"] = handle


@loop
def push(heap: Records, size: int, due: int, serial: int, handle: int) -> None:
    """Add an entry to a heap that holds `size`."""
    at = size
    while at > 0 and not _before(heap[(at - 1) // 2], due, serial):
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    _write(heap[at], due, serial, handle)


@loop
def replace_top(heap: Records, size: int, due: int, serial: int, handle: int) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _before(heap[child + 1], heap[child]["due"], heap[child]["serial"]):
            child += 1
        if not _before(heap[child], due, serial):
            break
        heap[at] = heap[child]
        at = child
    _write(heap[at], due, serial, handle)
