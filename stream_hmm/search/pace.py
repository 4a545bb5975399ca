"""What a session has shown of its searcher's pace, in a few running means."""

import math

import numpy as np

from stream_hmm.arrays import Floats
from stream_hmm.compiled import step
from stream_hmm.search.state import (
    LAST_DURATION,
    MARK_CODE,
    MEAN_WAIT,
    N_PACES,
    PACES,
    PATHS,
    QUERY_CODE,
    RECENT_WAITS,
    SEEN,
    SEEN_AT_MARK,
)

_PACE_RATE = 0.15
_WAIT_RATE = 0.3
_USUAL_WAITS = 2  # The mean wait starts as if this many usual ones had been seen.


@step
def note_duration(row: Floats, action: int, duration_s: float, usual_log_s: float) -> None:
    row[LAST_DURATION] = math.log(1 + duration_s) - usual_log_s
    pace = PACES + min(action, N_PACES - 1)
    row[pace] += _PACE_RATE * (row[LAST_DURATION] - row[pace])


@step
def count_action(
    row: Floats, session: np.void, action: int, age_s: float, usual_log_wait_s: float
) -> None:
    row[SEEN] += 1
    session["queries"] += action == QUERY_CODE
    if action != MARK_CODE:
        return
    if not session["marks"]:
        session["first_mark_s"] = age_s
    session["marks"] += 1
    if row[SEEN] > 1:
        excess = math.log(1 + max(age_s - session["last_mark_s"], 0.0)) - usual_log_wait_s
        row[RECENT_WAITS] += _WAIT_RATE * (excess - row[RECENT_WAITS])
        row[MEAN_WAIT] += (excess - row[MEAN_WAIT]) / (session["marks"] + _USUAL_WAITS)
    session["last_mark_s"], session["struggling"] = age_s, False
    row[SEEN_AT_MARK] = row[SEEN]


@step
def read_signals(
    signals: Floats, row: Floats, session: np.void, age_s: float, repeated: bool
) -> None:
    """Write the signals, in the order of `SIGNALS`."""
    signals[0] = 1
    signals[1] = repeated
    signals[2] = math.log(1 + age_s)
    signals[3] = math.log(1 + max(age_s - session["last_mark_s"], 0.0))
    signals[4] = math.log(row[SEEN])
    signals[5] = math.log(1 + row[SEEN] - row[SEEN_AT_MARK])
    signals[6] = math.log(1.0 + session["marks"])
    for i in range(PATHS - LAST_DURATION):
        signals[7 + i] = row[LAST_DURATION + i]
