"""From a belief to the time until the next mark, adapted to the searcher's pace.

Estimates are worked on as ln(1 + seconds), and the chance of an end as log-odds.
"""

import math

import numpy as np

from stream_hmm.arrays import Floats
from stream_hmm.compiled import inlined
from stream_hmm.search.state import HIGH, LEVELS, LOW, MEAN, MEDIAN, P_END, QUERY_SAVES
from stream_hmm.search.tables import (
    CHANCE,
    OTHER_CHANCE,
    OTHER_WAIT,
    QUERY_CHANCE,
    QUERY_WAIT,
    WAIT,
    Forecasts,
    Stretches,
)

LEAST_P_END = 1e-7
_LEAST_QUERY_CHANCE = 1e-6  # Below this, the model has never seen a query follow.
_LARGEST_SHIFT = 30.0


@inlined
def foresee(logs: Floats, belief: Floats, action: int, ended: int, tables: Forecasts) -> None:
    """Write the HMM's own outcomes, counting from the action's beginning or, if `ended`, its end."""
    chance = _expectation(tables.sums, ended, action, CHANCE, belief)
    logs[LOW], logs[MEDIAN], logs[HIGH] = _quantiles(belief, ended, action, chance, tables)
    logs[MEAN] = math.log(1 + _expectation(tables.sums, ended, action, WAIT, belief) / chance)
    logs[P_END] = math.log(max(1 - chance, LEAST_P_END) / chance)


@inlined
def adapt(shifts: Floats, logs: Floats, signals: Floats, action: int, tables: Stretches) -> None:
    """Write how far the signals move each outcome."""
    low = median = high = mean = end = 0.0
    for i in range(len(signals)):
        signal = min(max(signals[i], tables.lowest[i]), tables.highest[i])
        low += tables.weights[action, i, LOW] * signal
        median += tables.weights[action, i, MEDIAN] * signal
        high += tables.weights[action, i, HIGH] * signal
        mean += tables.weights[action, i, MEAN] * signal
        end += tables.weights[action, i, P_END] * signal
    for outcome, total in enumerate((low, median, high, mean, end)):
        shift = total + (tables.trust[action, outcome] - 1) * logs[outcome]
        shifts[outcome] = min(max(shift, -_LARGEST_SHIFT), _LARGEST_SHIFT)


@inlined
def write_estimates(out: Floats, logs: Floats, shifts: Floats, stated_s: float) -> None:
    """If the action's duration is stated, `logs` are of what follows it, which may be nothing."""
    for outcome in range(P_END):
        seconds = max(math.exp(logs[outcome] + shifts[outcome]) - 1, 0.0)
        out[outcome] = seconds if math.isnan(stated_s) else stated_s + seconds * (logs[outcome] > 0)
    out[LOW], out[HIGH] = min(out[LOW], out[MEDIAN]), max(out[HIGH], out[MEDIAN])
    out[P_END] = 1 / (1 + math.exp(-logs[P_END] - shifts[P_END]))


@inlined
def write_guidance(out: Floats, belief: Floats, action: int, shifts: Floats, sums: Floats) -> None:
    """Compare the waits that follow this action if the next is a query, and if it is not."""
    query_chance = _expectation(sums, 0, action, QUERY_CHANCE, belief)
    after_query = _expectation(sums, 0, action, QUERY_WAIT, belief) / query_chance
    other_chance = _expectation(sums, 0, action, OTHER_CHANCE, belief)
    saved = _expectation(sums, 0, action, OTHER_WAIT, belief) / other_chance - after_query
    seen = query_chance > _LEAST_QUERY_CHANCE
    out[QUERY_SAVES] = saved * math.exp(shifts[MEAN]) if seen else np.nan


@inlined
def _expectation(table: Floats, ended: int, action: int, row: int, belief: Floats) -> float:
    total = 0.0
    for k in range(len(belief)):
        total += belief[k] * table[ended, action, row, k]
    return total


@inlined
def _quantiles(
    belief: Floats, ended: int, action: int, chance: float, tables: Forecasts
) -> tuple[float, float, float]:
    """Bisect the belief's mixture of distributions. Side by side, the three searches overlap."""
    cdf, times = tables.cdf, tables.log_times
    low_level, median_level, high_level = chance * LEVELS[0], chance * LEVELS[1], chance * LEVELS[2]
    low = median = high = 0
    step = len(times) // 2
    while step:
        low += step * (_expectation(cdf, ended, action, low + step, belief) < low_level)
        median += step * (_expectation(cdf, ended, action, median + step, belief) < median_level)
        high += step * (_expectation(cdf, ended, action, high + step, belief) < high_level)
        step //= 2
    return (
        _between(belief, ended, action, low, low_level, cdf, times),
        _between(belief, ended, action, median, median_level, cdf, times),
        _between(belief, ended, action, high, high_level, cdf, times),
    )


@inlined
def _between(
    belief: Floats, ended: int, action: int, at: int, level: float, cdf: Floats, times: Floats
) -> float:
    below = _expectation(cdf, ended, action, at, belief)
    above = _expectation(cdf, ended, action, at + 1, belief)
    share = (level - below) / (above - below) if level > below else 0.0
    return float(times[at] + share * (times[at + 1] - times[at]))
