"""What the monitor keeps for each session, and the places of the numbers that it works with."""

import numpy as np

from stream_hmm.search.events import ABSTRACT, ACTIONS, MARK, QUERY

QUERY_CODE, ABSTRACT_CODE, MARK_CODE = map(ACTIONS.index, (QUERY, ABSTRACT, MARK))

LASTING = np.dtype(
    [
        ("first_mark_s", "<f8"),
        ("last_mark_s", "<f8"),
        ("queries", "<u4"),
        ("marks", "<u4"),
        ("struggles", "<u4"),
        ("struggling", "?"),
        ("reading", "?"),  # The last event was an abstract that may yet turn out to be a mark.
    ],
    align=True,
)

# The filter's row. Zeros are a session that the model has not seen yet.
(
    SEEN,  # Actions so far.
    SEEN_AT_MARK,
    LAST_ACTION,  # The last one that the model knows.
    LAST_AGE_S,
    UNTIMED,  # 1 while that action's duration is still to be absorbed.
    LOG_LIKELIHOOD,
    PHASE,  # The one last announced, counting from 1.
    WAIT_HIGH_S,  # The upper end of the interval with which the present wait began.
    # The next are logarithms of times, less their usual values.
    LAST_DURATION,
    RECENT_WAITS,
    MEAN_WAIT,
    PACES,  # A moving mean of durations for each built-in action, and one for the rest.
) = range(12)
N_PACES = len(ACTIONS) + 1
PATHS = PACES + N_PACES
"""Where three vectors over the action's states begin: the belief, the log-probability of the best
path into each state, and the age at which that path entered the last phase (NaN if it has not)."""

SIGNALS = (
    "constant",
    "repeated_action",
    "age",
    "waited",
    "actions",
    "actions_since_mark",
    "marks",
    "last_duration",
    "recent_waits",
    "mean_wait",
    *(f"{action}_pace" for action in (*ACTIONS, "other")),
)
OUTCOMES = ("eta_low_s", "eta_s", "eta_high_s", "eta_mean_s", "p_end")
LEVELS = (0.1, 0.5, 0.9)

# The rows of the kernel's results.
LOW, MEDIAN, HIGH, MEAN, P_END, QUERY_SAVES, TOTAL, SURPRISE, P_PHASE = range(9)

NEWS = np.dtype(
    [
        ("marks", "i8"),
        ("phase", "i8"),
        ("previous_phase", "i8"),
        ("waited_s", "f8"),
        ("predicted_high_s", "f8"),
    ]
)
"""Per event. `previous_phase` is -1 unless the phase changed; `waited_s` is 0 unless struggling."""
