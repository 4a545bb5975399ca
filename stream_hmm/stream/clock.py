"""The stream's clock: it follows event time, but a few stray timestamps cannot move it.

A time becomes the clock's once most of the recent samples have reached it. On a sorted stream
that is their median. The clock never runs backwards.
"""

import numpy as np

from stream_hmm.arrays import Records
from stream_hmm.compiled import inlined
from stream_hmm.stream.events import NO_TIME

SAMPLES = 32
# One client with a wrong clock can send many events in a row, so a run on one key is thinned.
RUN_STRIDE = 4

CLOCK = np.dtype(
    [
        ("now", "<i8"),
        ("keys_opened", "<i8"),
        ("last_serial", "<i8"),
        ("sampled", "<i8"),
        ("samples", "<i8", SAMPLES),
    ]
)


def new_clock() -> Records:
    clock = np.zeros(1, CLOCK)
    clock["now"] = clock["samples"] = NO_TIME
    return clock


@inlined
def tick(clock: np.void, time: int, serial: int, n: int) -> None:
    """Show the clock the `n`th event of the key with this serial number."""
    same_key = serial == clock["last_serial"]
    clock["last_serial"] = serial
    if same_key and n % RUN_STRIDE:
        return
    samples = clock["samples"]
    samples[clock["sampled"] % SAMPLES] = time
    candidate = samples[(clock["sampled"] + SAMPLES // 2) % SAMPLES]
    clock["sampled"] += 1
    reached = 0
    for index in range(SAMPLES):
        reached += samples[index] >= candidate
    if reached > SAMPLES // 2:
        clock["now"] = max(clock["now"], candidate)
