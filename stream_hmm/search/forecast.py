"""From a belief to the time until the next mark, stretched to the searcher's pace."""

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

_LEAST_QUERY_CHANCE = 1e-6  # Below this, the model has never seen a query follow.
_LARGEST_LOG_STRETCH = 20.0


@inlined
def expectation(table: Floats, ended: int, action: int, row: int, belief: Floats) -> float:
    total = 0.0
    for k in range(len(belief)):
        total += belief[k] * table[ended, action, row, k]
    return total


@inlined
def stretch(factors: Floats, signals: Floats, action: int, stretches: Stretches) -> None:
    """Write the factor by which the signals stretch each outcome."""
    low = median = high = mean = end = 0.0
    weights = stretches.weights
    for i in range(len(signals)):
        signal = min(max(signals[i], stretches.lowest[i]), stretches.highest[i])
        low += weights[action, i, LOW] * signal
        median += weights[action, i, MEDIAN] * signal
        high += weights[action, i, HIGH] * signal
        mean += weights[action, i, MEAN] * signal
        end += weights[action, i, P_END] * signal
    for outcome, total in enumerate((low, median, high, mean, end)):
        factors[outcome] = math.exp(min(max(total, -_LARGEST_LOG_STRETCH), _LARGEST_LOG_STRETCH))


@inlined
def forecast(
    out: Floats, belief: Floats, action: int, stated_s: float, factors: Floats, tables: Forecasts
) -> None:
    """Write the estimates. If the action's duration is stated, only what follows is uncertain."""
    ended = 0 if math.isnan(stated_s) else 1
    certain_s = stated_s if ended else 0.0
    chance = expectation(tables.sums, ended, action, CHANCE, belief)
    low, median, high = _quantiles(belief, ended, action, chance, tables)
    mean = expectation(tables.sums, ended, action, WAIT, belief) / chance
    out[MEDIAN] = certain_s + _stretched(median, factors[MEDIAN])
    out[LOW] = min(certain_s + _stretched(low, factors[LOW]), out[MEDIAN])
    out[HIGH] = max(certain_s + _stretched(high, factors[HIGH]), out[MEDIAN])
    out[MEAN] = certain_s + mean * factors[MEAN]
    end = max(1 - chance, 0.0) * factors[P_END]
    out[P_END] = end / (end + chance)
    out[QUERY_SAVES] = _query_saves(belief, action, tables.sums) * factors[MEAN]


@inlined
def _stretched(seconds: float, factor: float) -> float:
    """Stretches act on 1 + seconds, so that a wait of 0 has a logarithm to be fitted to."""
    return max((1 + seconds) * factor - 1, 0.0) if seconds > 0 else 0.0


@inlined
def _query_saves(belief: Floats, action: int, sums: Floats) -> float:
    query_chance = expectation(sums, 0, action, QUERY_CHANCE, belief)
    if query_chance < _LEAST_QUERY_CHANCE:
        return np.nan
    after_query = expectation(sums, 0, action, QUERY_WAIT, belief) / query_chance
    other_chance = expectation(sums, 0, action, OTHER_CHANCE, belief)
    return expectation(sums, 0, action, OTHER_WAIT, belief) / other_chance - after_query


@inlined
def _quantiles(
    belief: Floats, ended: int, action: int, chance: float, tables: Forecasts
) -> tuple[float, float, float]:
    """Bisect the belief's mixture of distributions. Side by side, the three searches overlap."""
    cdf, times = tables.cdf, tables.times
    low_level, median_level, high_level = chance * LEVELS[0], chance * LEVELS[1], chance * LEVELS[2]
    low = median = high = 0
    step = len(times) // 2
    while step:
        low += step * (expectation(cdf, ended, action, low + step, belief) < low_level)
        median += step * (expectation(cdf, ended, action, median + step, belief) < median_level)
        high += step * (expectation(cdf, ended, action, high + step, belief) < high_level)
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
    below = expectation(cdf, ended, action, at, belief)
    above = expectation(cdf, ended, action, at + 1, belief)
    share = (level - below) / (above - below) if level > below else 0.0
    return float(times[at] + share * (times[at + 1] - times[at]))
