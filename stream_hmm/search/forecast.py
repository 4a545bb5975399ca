"""From a belief to the time until the next mark, adapted to the searcher's pace.

Estimates are worked on as ln(1 + seconds), and the chance of an end as log-odds.
"""

import math

import numpy as np

from stream_hmm.arrays import Floats
from stream_hmm.compiled import loop, step
from stream_hmm.search.state import HIGH, LEVELS, LOW, MEAN, MEDIAN, P_END, QUERY_SAVES
from stream_hmm.search.tables import (
    CHANCE,
    OTHER_CHANCE,
    OTHER_WAIT,
    QUERY_CHANCE,
    QUERY_WAIT,
    WAIT,
    Adapting,
)

_LEAST_P_END = 1e-7
_LEAST_QUERY_CHANCE = 1e-6  # Below this, the model has never seen a query follow.
_LARGEST_SHIFT = 30.0


@loop
def foresee(logs: Floats, belief: Floats, cdf: Floats, sums: Floats, log_times: Floats) -> None:
    """Write the HMM's own outcomes, from one action's part of the tables."""
    chance = _expectation(sums[CHANCE], belief)
    logs[LOW], logs[MEDIAN], logs[HIGH] = _quantiles(belief, chance, cdf, log_times)
    logs[MEAN] = math.log(1 + _expectation(sums[WAIT], belief) / chance)
    logs[P_END] = math.log(max(1 - chance, _LEAST_P_END) / chance)


@step
def adapt(shifts: Floats, logs: Floats, signals: Floats, action: int, tables: Adapting) -> None:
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


@step
def write_estimates(out: Floats, logs: Floats, shifts: Floats, stated_s: float) -> None:
    """If the action's duration is stated, `logs` are of what follows it, which may be nothing."""
    for outcome in range(P_END):
        seconds = max(math.exp(logs[outcome] + shifts[outcome]) - 1, 0.0)
        out[outcome] = seconds if math.isnan(stated_s) else stated_s + seconds * (logs[outcome] > 0)
    out[LOW], out[HIGH] = min(out[LOW], out[MEDIAN]), max(out[HIGH], out[MEDIAN])
    out[P_END] = 1 / (1 + math.exp(-logs[P_END] - shifts[P_END]))


@step
def write_guidance(out: Floats, belief: Floats, sums: Floats, shifts: Floats) -> None:
    """Compare the waits that follow this action if the next is a query, and if it is not."""
    query_chance = _expectation(sums[QUERY_CHANCE], belief)
    after_query = _expectation(sums[QUERY_WAIT], belief) / query_chance
    other_chance = _expectation(sums[OTHER_CHANCE], belief)
    saved = _expectation(sums[OTHER_WAIT], belief) / other_chance - after_query
    seen = query_chance > _LEAST_QUERY_CHANCE
    out[QUERY_SAVES] = saved * math.exp(shifts[MEAN]) if seen else np.nan


@step
def _expectation(values: Floats, belief: Floats) -> float:
    total = 0.0
    for k in range(len(belief)):
        total += belief[k] * values[k]
    return total


@step
def _quantiles(
    belief: Floats, chance: float, cdf: Floats, times: Floats
) -> tuple[float, float, float]:
    """Bisect the belief's mixture of distributions. Side by side, the three searches overlap."""
    low_level, median_level, high_level = chance * LEVELS[0], chance * LEVELS[1], chance * LEVELS[2]
    low = median = high = 0
    reach = len(times) // 2
    while reach:
        low += reach * (_expectation(cdf[low + reach], belief) < low_level)
        median += reach * (_expectation(cdf[median + reach], belief) < median_level)
        high += reach * (_expectation(cdf[high + reach], belief) < high_level)
        reach //= 2
    return (
        _between(belief, low, low_level, cdf, times),
        _between(belief, median, median_level, cdf, times),
        _between(belief, high, high_level, cdf, times),
    )


@step
def _between(belief: Floats, at: int, level: float, cdf: Floats, times: Floats) -> float:
    below = _expectation(cdf[at], belief)
    above = _expectation(cdf[at + 1], belief)
    share = (level - below) / (above - below) if level > below else 0.0
    return float(times[at] + share * (times[at + 1] - times[at]))
