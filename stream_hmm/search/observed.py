"""Events as the filter takes them, with the marks that long reading gives."""

from typing import NamedTuple

import numpy as np

from stream_hmm.arrays import Bools, Floats, Ints, Records
from stream_hmm.compiled import compiled
from stream_hmm.search.state import ABSTRACT_CODE, MARK_CODE


class Observed(NamedTuple):
    """Actions in order of arrival."""

    slot: Ints
    age_s: Floats
    action: Ints
    duration_s: Floats
    """NaN unless the event states it."""
    derived: Bools
    """True for a mark that no event stands for."""


def with_dwell_marks(
    events: Observed, gap_s: Floats, dwell_s: float, lasting: Records
) -> tuple[Observed, Ints]:
    """Insert a mark `dwell_s` into each abstract that lasts as long, once that is known.

    The second result gives, for each row, the event that made it known.
    """
    source, age_s, duration_s, derived = _insert_marks(events, gap_s, dwell_s, lasting)
    action = np.where(derived, MARK_CODE, events.action[source])
    return Observed(events.slot[source], age_s, action, duration_s, derived), source


@compiled
def _insert_marks(
    events: Observed, gap_s: Floats, dwell_s: float, lasting: Records
) -> tuple[Ints, Floats, Floats, Bools]:
    most = 3 * len(gap_s)
    source, derived = np.empty(most, np.int64), np.zeros(most, np.bool_)
    ages, durations = np.empty(most), np.empty(most)
    rows = 0
    for event in range(len(gap_s)):
        session, age = lasting[events.slot[event]], events.age_s[event]
        duration, abstract = events.duration_s[event], events.action[event] == ABSTRACT_CODE
        if session["reading"] and gap_s[event] >= dwell_s:
            source[rows], derived[rows] = event, True
            ages[rows], durations[rows] = age - (gap_s[event] - dwell_s), np.nan
            rows += 1
        session["reading"] = abstract and np.isnan(duration)
        source[rows], ages[rows], durations[rows] = event, age, duration
        rows += 1
        if abstract and duration >= dwell_s:
            durations[rows - 1] = dwell_s
            source[rows], derived[rows] = event, True
            ages[rows], durations[rows] = age + dwell_s, duration - dwell_s
            rows += 1
    return source[:rows], ages[:rows], durations[:rows], derived[:rows]
