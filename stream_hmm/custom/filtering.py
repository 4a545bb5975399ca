"""The compiled forward filter of a custom monitor.

After the reader's columns, a key's row holds its count of observations, its likeliest state or
class, then for each class the log-likelihood and the belief.
"""

import math

import numpy as np

from stream_hmm.arrays import Bools, Floats, Ints, Records
from stream_hmm.compiled import compiled
from stream_hmm.custom.reading import LAST_SYMBOL, READER_WIDTH
from stream_hmm.hmm import absorb_symbol, absorb_value, predict

COUNT, LEADER, FILTERS = range(READER_WIDTH, READER_WIDTH + 3)
_RULED_OUT = math.log(1e-12)  # What a symbol costs when the model's fixed zeros forbid it.
_LEAST_EVIDENCE = -1e12  # Keeps the sum finite, whatever number an event holds.


def row_width(classes: int, states: int) -> int:
    return FILTERS + classes * (1 + states)


@compiled
def filter_observations(
    observations: Records,
    numbers: Floats,
    rows: Floats,
    model: tuple[Floats, Floats, Floats, Floats, Floats],
    collapse: bool,
    surprise: Floats,
) -> tuple[Floats, Floats, Floats, Ints, Bools]:
    """Advance the keys' rows, and fill in each observation's `surprise`.

    Return, for each observation: the probability of each class (or state, if there is one class),
    that of each next symbol, each class's log-likelihood, the likeliest of the first two, and
    whether the likeliest class or state changed. `numbers` is (channels, events).
    """
    log_share, start, transition, tables, follows = model
    count, (classes, states, symbols) = len(observations), follows.shape
    chances = np.empty((count, classes if classes > 1 else states))
    p_next, totals = np.zeros((count, symbols)), np.empty((count, classes))
    leaders, changed = np.empty((2, count), np.int64), np.empty(count, np.bool_)
    scratch, p_class = np.empty(states), np.ones(classes)
    for at in range(count):
        new = observations[at]
        row = rows[new["slot"]]
        before = _weigh_classes(row, log_share, p_class)
        for k in range(classes):
            belief = row[FILTERS + classes + k * states :][:states]
            if row[COUNT] == 0:
                for i in range(states):
                    belief[i] = start[k, i]
            else:
                late = (new["previous_symbol"], new["previous_duration"])
                row[FILTERS + k] += _absorb_number(belief, tables[k, 0], late[0], late[1], scratch)
                predict(belief, transition[k], scratch)
            evidence = absorb_symbol(belief, tables[k, 0], new["symbol"])
            evidence = evidence if evidence > -math.inf else _RULED_OUT
            evidence += _absorb_number(
                belief, tables[k, 0], new["symbol"], new["duration"], scratch
            )
            for channel in range(len(numbers)):
                value = numbers[channel, new["row"]]
                evidence += _absorb_number(belief, tables[k, channel + 1], 0, value, scratch)
            row[FILTERS + k] += evidence
            totals[at, k] = _rounded(row[FILTERS + k])
        surprise[new["row"]] = before - _weigh_classes(row, log_share, p_class)

        beliefs = row[FILTERS + classes :]
        _foresee(beliefs, p_class, follows, new["symbol"] if collapse else -1, p_next[at])
        leaders[0, at] = _report(p_class if classes > 1 else beliefs, chances[at])
        leaders[1, at] = _report(p_next[at], p_next[at])
        changed[at] = classes > 1 if row[COUNT] == 0 else leaders[0, at] != row[LEADER]
        row[LEADER] = leaders[0, at]
        row[COUNT] += 1
    return chances, p_next, totals, leaders, changed


@compiled
def sum_up(
    rows: Floats, last_durations: Floats, log_share: Floats, tables: Floats
) -> tuple[Floats, Floats, Ints]:
    """The chances, log-likelihoods and leaders of closed keys, their last durations absorbed."""
    classes, states = len(log_share), tables.shape[-1]
    chances = np.empty((len(rows), classes if classes > 1 else states))
    totals, leaders = np.empty((len(rows), classes)), np.empty(len(rows), np.int64)
    scratch, p_class = np.empty(states), np.ones(classes)
    for at in range(len(rows)):
        row = rows[at]
        symbol = int(row[LAST_SYMBOL]) - 1
        for k in range(classes):
            belief = row[FILTERS + classes + k * states :][:states]
            row[FILTERS + k] += _absorb_number(
                belief, tables[k, 0], symbol, last_durations[at], scratch
            )
            totals[at, k] = _rounded(row[FILTERS + k])
        _weigh_classes(row, log_share, p_class)
        leaders[at] = _report(p_class if classes > 1 else row[FILTERS + classes :], chances[at])
    return chances, totals, leaders


@compiled
def _absorb_number(belief: Floats, table: Floats, symbol: int, x: float, scratch: Floats) -> float:
    return max(absorb_value(belief, table, symbol, x, scratch), _LEAST_EVIDENCE)


@compiled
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


@compiled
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


@compiled
def _report(probabilities: Floats, rounded: Floats) -> int:
    """Round the probabilities into `rounded`, and return the place of the first highest."""
    leader = 0
    for i in range(len(rounded)):
        rounded[i] = _rounded(probabilities[i])
        if rounded[i] > rounded[leader]:
            leader = i
    return leader


@compiled
def _rounded(value: float) -> float:
    return float(np.rint(value * 1e6) / 1e6 + 0.0)
