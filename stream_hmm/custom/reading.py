"""Events turned into observations, by one loop that training and the live monitor share.

An action's duration is the one that it states, or else the gap to the next event. That of a
collapsed run is the sum over the run, so it is known only when another symbol comes.
"""

import math
from collections.abc import Sequence

import numpy as np

from stream_hmm.arrays import Floats, Ints, Records
from stream_hmm.compiled import loop
from stream_hmm.custom.settings import Reading
from stream_hmm.errors import InputError
from stream_hmm.stream.keys import KeyTable

LASTING = np.dtype([("started", "?")])
LAST_SYMBOL, OWED_S, AWAITS_GAP = range(3)  # The head of a key's row. LAST_SYMBOL counts from 1.
READER_WIDTH = 3

OBSERVATION = np.dtype(
    [
        ("row", "i8"),
        ("slot", "i8"),
        ("symbol", "i8"),
        ("duration", "f8"),
        ("previous_symbol", "i8"),
        ("previous_duration", "f8"),
    ]
)
"""A duration is NaN unless it became known with this event."""


class Reader:
    def __init__(self, symbols: Sequence[str], reading: Reading, table: KeyTable) -> None:
        if reading.start_at is not None and reading.start_at not in symbols:
            raise InputError(f"start_at: {reading.start_at!r} is not one of {', '.join(symbols)}")
        self._start = -1 if reading.start_at is None else symbols.index(reading.start_at)
        self._collapse = reading.repeats == "collapse"
        self._table = table

    def read(self, steps: Records, codes: Ints, stated: Floats) -> Records:
        """An `OBSERVATION` for each admitted event that is one."""
        found, table = np.empty(len(steps), OBSERVATION), self._table
        rules = (self._start, self._collapse)
        return found[: _read(steps, codes, stated, *rules, table.lasting, table.filters, found)]

    def last_durations(self, slots: Ints) -> Floats:
        """The duration that each key's last observation is still owed, or NaN."""
        rows = self._table.filters[slots]
        known = (rows[:, LAST_SYMBOL] > 0) & (rows[:, AWAITS_GAP] == 0) & self._collapse
        return np.where(known, rows[:, OWED_S], np.nan)


@loop
def _read(
    steps: Records,
    codes: Ints,
    stated: Floats,
    start: int,
    collapse: bool,
    lasting: Records,
    rows: Floats,
    found: Records,
) -> int:
    count = 0
    for at in range(len(steps)):
        slot, symbol = steps[at]["slot"], codes[at]
        if start >= 0 and symbol != start and not lasting[slot]["started"]:
            continue
        lasting[slot]["started"] = True
        previous, awaited = int(rows[slot, LAST_SYMBOL]) - 1, rows[slot, AWAITS_GAP] > 0
        if awaited:
            rows[slot, OWED_S] += steps[at]["gap_s"]
        if not collapse or symbol != previous:
            new = found[count]
            count += 1
            new["row"], new["slot"], new["symbol"] = at, slot, symbol
            new["duration"] = math.nan if collapse else stated[at]
            new["previous_symbol"] = previous
            new["previous_duration"] = rows[slot, OWED_S] if collapse or awaited else math.nan
            rows[slot, LAST_SYMBOL], rows[slot, OWED_S] = symbol + 1, 0.0
        rows[slot, AWAITS_GAP] = math.isnan(stated[at])
        if collapse and not math.isnan(stated[at]):
            rows[slot, OWED_S] += stated[at]
    return count
