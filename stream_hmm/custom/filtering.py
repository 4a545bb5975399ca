"""The compiled forward filter of a custom monitor.

After the reader's columns, a key's row holds its count of observations, its likeliest state or
class, then each class's log-likelihood, then each class's belief.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stream_hmm.arrays import Bools, Floats, Ints, Records
from stream_hmm.compiled import inlined, loop, rounded, step
from stream_hmm.custom.model import Stacked
from stream_hmm.custom.reading import LAST_SYMBOL, READER_WIDTH
from stream_hmm.hmm import absorb_symbol, absorb_value, predict

COUNT, LEADER, FILTERS = range(READER_WIDTH, READER_WIDTH + 3)
_ONLY_SPACE: Any = np.int64(0)  # For a plain 0, Numba would compile the callee a second time.
_RULED_OUT = math.log(1e-12)  # What a symbol costs when the model's fixed zeros forbid it.
_LEAST_EVIDENCE = -1e12  # Keeps the sum finite, whatever number an event holds.


def row_width(classes: int, states: int) -> int:
    return FILTERS + classes * (1 + states)


class Results(NamedTuple):
    """A row for each observation or closed key, and the kernels' scratch space."""

    chances: Floats
    """Of each class or, if there is only one, of each state."""
    leader: Ints
    changed: Bools
    log_likelihood: Floats
    p_next: Floats
    next_symbol: Ints
    p_class: Floats
    scratch: Floats

    @classmethod
    def empty(cls, count: int, model: Stacked) -> "Results":
        classes, states, symbols = model.follows.shape
        return cls(
            np.empty((count, classes if classes > 1 else states)),
            np.empty(count, np.int64),
            np.empty(count, np.bool_),
            np.empty((count, classes)),
            np.zeros((count, symbols)),
            np.empty(count, np.int64),
            np.ones(classes),
            np.empty(states),
        )


@loop
def advance(
    observations: Records,
    numbers: Floats,
    rows: Floats,
    model: Stacked,
    collapse: bool,
    out: Results,
    surprise: Floats,
) -> None:
    """Filter each observation into its key's row. `numbers` is (channels, events)."""
    classes = len(model.start)
    for at in range(len(observations)):
        new = observations[at]
        row = rows[new["slot"]]
        before = _weigh_classes(row, model.log_share, out.p_class)
        for k in range(classes):
            row[FILTERS + k] += _observe(row, k, new, numbers, model, out.scratch)
        surprise[new["row"]] = before - _conclude(row, model, out, at)
        out.changed[at] = classes > 1 if row[COUNT] == 0 else out.leader[at] != row[LEADER]
        row[LEADER] = out.leader[at]
        row[COUNT] += 1
        p_next, barred = out.p_next[at], new["symbol"] if collapse else -1
        _foresee(row[FILTERS + classes :], out.p_class, model.follows, barred, p_next)
        out.next_symbol[at] = _report(p_next, p_next)


@loop
def sum_up(rows: Floats, last_durations: Floats, model: Stacked, out: Results) -> None:
    """Absorb the duration that each closed key is still owed, and conclude."""
    for at in range(len(rows)):
        row, symbol = rows[at], int(rows[at, LAST_SYMBOL]) - 1
        for k in range(len(model.start)):
            belief, table = _belief(row, k, model), model.tables[k, 0]
            row[FILTERS + k] += _absorb(belief, table, symbol, last_durations[at], out.scratch)
        _conclude(row, model, out, at)


@inlined
def _belief(row: Floats, k: int, model: Stacked) -> Floats:
    classes, states = model.start.shape
    first = FILTERS + classes + k * states
    return row[first : first + states]


@step
def _observe(
    row: Floats, k: int, new: np.void, numbers: Floats, model: Stacked, scratch: Floats
) -> float:
    """Absorb the previous duration, take the transition, and absorb the new observation."""
    belief, table, total = _belief(row, k, model), model.tables[k, 0], 0.0
    if row[COUNT] == 0:
        for i in range(len(belief)):
            belief[i] = model.start[k, i]
    else:
        total += _absorb(belief, table, new["previous_symbol"], new["previous_duration"], scratch)
        predict(belief, model.transition[k], scratch)
    evidence = absorb_symbol(belief, table, new["symbol"])
    total += evidence if evidence > -math.inf else _RULED_OUT
    total += _absorb(belief, table, new["symbol"], new["duration"], scratch)
    for channel in range(len(numbers)):
        table, value = model.tables[k, channel + 1], numbers[channel, new["row"]]
        total += _absorb(belief, table, _ONLY_SPACE, value, scratch)
    return total


@loop
def _absorb(belief: Floats, table: Floats, symbol: int, value: float, scratch: Floats) -> float:
    return max(absorb_value(belief, table, symbol, value, scratch), _LEAST_EVIDENCE)


@step
def _conclude(row: Floats, model: Stacked, out: Results, at: int) -> float:
    """Report the chances and log-likelihoods, and return that under the classes' mixture."""
    classes, mixed = len(model.start), _weigh_classes(row, model.log_share, out.p_class)
    for k in range(classes):
        out.log_likelihood[at, k] = rounded(row[FILTERS + k])
    chances = out.p_class if classes > 1 else row[FILTERS + classes :]
    out.leader[at] = _report(chances, out.chances[at])
    return mixed


@step
def _weigh_classes(row: Floats, log_share: Floats, p_class: Floats) -> float:
    """Fill in the classes' posterior, and return the log-likelihood under their mixture."""
    if len(p_class) == 1:
        return float(row[FILTERS])
    peak, total = -math.inf, 0.0
    for k in range(len(p_class)):
        peak = max(peak, log_share[k] + row[FILTERS + k])
    for k in range(len(p_class)):
        p_class[k] = math.exp(log_share[k] + row[FILTERS + k] - peak)
        total += p_class[k]
    for k in range(len(p_class)):
        p_class[k] /= total
    return peak + math.log(total)


@step
def _foresee(beliefs: Floats, p_class: Floats, follows: Floats, barred: int, p: Floats) -> None:
    """Add up the next symbol's probabilities in `p`. A collapsed symbol cannot follow itself."""
    classes, states, symbols = follows.shape
    for k in range(classes):
        for i in range(states):
            weight = p_class[k] * beliefs[k * states + i]
            for symbol in range(symbols):
                p[symbol] += weight * follows[k, i, symbol]
    if barred >= 0 and p[barred] < 1 - 1e-9:
        rest, p[barred] = 1 - p[barred], 0.0
        for symbol in range(symbols):
            p[symbol] /= rest


@step
def _report(probabilities: Floats, shown: Floats) -> int:
    """Round the probabilities into `shown`, and return the place of the first highest."""
    leader = 0
    for i in range(len(shown)):
        shown[i] = rounded(probabilities[i])
        if shown[i] > shown[leader]:
            leader = i
    return leader
