"""Turns the surprise of events into independent samples, which is what ADWIN assumes.

A key's events are correlated, and whenever traffic rises or falls the quick keys are heard from
first. So events are grouped by when their key opened, and each such cohort is watched for the
same time: a sample then holds whole keys, each in one sample only, whatever the traffic.
"""

import math

import numpy as np

from stream_hmm.arrays import Floats, Ints, Records
from stream_hmm.compiled import compiled, inlined
from stream_hmm.stream.clock import new_clock, tick

EVENTS_A_KEY = 32
"""Later events are left out, so that one busy key cannot speak for the stream."""
SAMPLE_EVENTS = 32
"""Small cohorts are joined until they have this many."""
_COHORTS_A_HORIZON = 32
_MOST_COHORTS = 128
_MOST_NATS = 50.0

_COHORT = np.dtype([("start", "i8"), ("events", "i8"), ("nats", "f8")])
_TALLY = np.dtype([("waiting", "i8"), ("events", "i8"), ("nats", "f8")])
_SAMPLE = np.dtype([("row", "i8"), ("nats", "f8")])


class Cohorts:
    def __init__(self, horizon_s: float) -> None:
        self._width = math.ceil(horizon_s * 1e6 / _COHORTS_A_HORIZON)
        self._state = np.zeros(_MOST_COHORTS, _COHORT), np.zeros(1, _TALLY), new_clock()

    def samples(self, surprise: Floats, n: Ints, time: Ints, opened: Ints) -> Records:
        """The `row` at which each sample became complete, and its mean surprise in `nats`."""
        samples = np.empty(len(n) // SAMPLE_EVENTS + _MOST_COHORTS + 1, _SAMPLE)
        # One layout for every caller, or Numba would compile the kernel once for each.
        events = np.array(surprise), np.array(n), np.array(time), np.array(opened)
        return samples[: _gather(*events, self._width, *self._state, samples)]


@compiled
def _gather(
    surprise: Floats,
    n: Ints,
    time: Ints,
    opened: Ints,
    width: int,
    cohorts: Records,
    tallies: Records,
    clocks: Records,
    samples: Records,
) -> int:
    """`cohorts` holds those that are waiting, oldest first, and `tallies` the open sample."""
    tally, clock, horizon = tallies[0], clocks[0], width * _COHORTS_A_HORIZON
    filled = 0
    for row in range(len(n)):
        if n[row] > EVENTS_A_KEY or time[row] - opened[row] > horizon or math.isnan(surprise[row]):
            continue
        tick(clock, time[row], opened[row], n[row])
        complete = clock["now"] - horizon - width
        while tally["waiting"] and cohorts[0]["start"] < complete:
            _retire_oldest(cohorts, tally)
            if tally["events"] >= SAMPLE_EVENTS:
                samples[filled]["row"] = row
                samples[filled]["nats"] = tally["nats"] / tally["events"]
                tally["events"], tally["nats"] = 0, 0.0
                filled += 1
        start = opened[row] - opened[row] % width
        if start >= complete:
            _add(cohorts, tally, start, n[row], min(max(surprise[row], -_MOST_NATS), _MOST_NATS))
    return filled


@inlined
def _retire_oldest(cohorts: Records, tally: np.void) -> None:
    tally["events"] += cohorts[0]["events"]
    tally["nats"] += cohorts[0]["nats"]
    tally["waiting"] -= 1
    for place in range(tally["waiting"]):
        cohorts[place] = cohorts[place + 1]


@inlined
def _add(cohorts: Records, tally: np.void, start: int, n: int, nats: float) -> None:
    """Only a key's first event founds a cohort, which leaves out keys from before a restart."""
    place = tally["waiting"]
    while place and cohorts[place - 1]["start"] > start:
        place -= 1
    if place and cohorts[place - 1]["start"] == start:
        cohorts[place - 1]["events"] += 1
        cohorts[place - 1]["nats"] += nats
    elif n == 1 and place < len(cohorts):
        # Only wrong clocks can fill the table, and then the cohort furthest ahead gives way.
        tally["waiting"] = min(tally["waiting"] + 1, len(cohorts))
        for later in range(tally["waiting"] - 1, place, -1):
            cohorts[later] = cohorts[later - 1]
        cohorts[place]["start"], cohorts[place]["events"], cohorts[place]["nats"] = start, 1, nats
