"""Log-likelihoods of one observation in every state, read from a channel's table.

A table is one array, (entries, rows, states). It has an entry for each symbol, then one for each
mixture component. An entry's rows are its weight, its kind and the coefficients of its density.
"""

import math

import numpy as np

from stream_hmm.compiled import compiled, inlined
from stream_hmm.hmm.steps import FAINT, LOG_FAINT, absorb, absorb_scaled, log_add
from stream_hmm.hmm.types import Floats, log

WEIGHT, LOG_WEIGHT, KIND, CONSTANT, FIRST, SECOND, LOG_ZERO = range(7)
NO_DENSITY, EXPONENTIAL, GAUSSIAN, LOG_NORMAL, GAMMA, MULTIVARIATE, MIXTURE = range(7)


def pack(entries: list[tuple[Floats, int, list[Floats]]]) -> Floats:
    """Lay out (weight, kind, coefficients) entries as a table; each array is (states,)."""
    depth = CONSTANT + max(len(coefficients) for _, _, coefficients in entries)
    table = np.zeros((len(entries), depth, len(entries[0][0])))
    for entry, (weight, kind, coefficients) in zip(table, entries, strict=True):
        entry[LOG_WEIGHT] = log(weight)
        faint = FAINT / (1 + np.maximum(LOG_FAINT - entry[LOG_WEIGHT], 0))
        entry[WEIGHT] = np.where(weight < FAINT, faint, weight)
        entry[KIND] = kind
        for row, coefficient in enumerate(coefficients, CONSTANT):
            entry[row] = coefficient
    return table


@inlined
def add_symbol(log_emission: Floats, table: Floats, symbol: int) -> None:
    """Add ln P(symbol | state). A negative symbol is missing, and adds nothing."""
    if symbol >= 0:
        for i in range(len(log_emission)):
            log_emission[i] += table[symbol, LOG_WEIGHT, i]


@inlined
def _parabola(table: Floats, entry: int, i: int, x: float) -> float:
    distance = x - table[entry, FIRST, i]
    return float(table[entry, CONSTANT, i] - table[entry, SECOND, i] * distance * distance)


@compiled
def add_value(log_emission: Floats, table: Floats, symbol: int, value: float) -> None:
    """Add ln p(value | symbol, state), for a space of one dimension.

    NaN, a negative symbol and a symbol with no density add nothing. Under a density of
    durations, a negative value counts as 0.
    """
    n = len(log_emission)
    kind = NO_DENSITY if symbol < 0 or math.isnan(value) else int(table[symbol, KIND, 0])
    if kind == EXPONENTIAL:
        x = max(value, 0.0)
        for i in range(n):
            log_emission[i] += table[symbol, CONSTANT, i] - table[symbol, FIRST, i] * x
    elif kind == GAUSSIAN:
        for i in range(n):
            log_emission[i] += _parabola(table, symbol, i, value)
    elif kind == MIXTURE:
        first, stop = int(table[symbol, CONSTANT, 0]), int(table[symbol, FIRST, 0])
        for i in range(n):
            total = -math.inf
            for entry in range(first, stop):
                part = table[entry, LOG_WEIGHT, i] + _parabola(table, entry, i, value)
                total = log_add(total, part)
            log_emission[i] += total
    elif kind != NO_DENSITY and value <= 0.0:
        for i in range(n):
            log_emission[i] += table[symbol, LOG_ZERO, i]
    elif kind == LOG_NORMAL:
        log_x = math.log(value)
        for i in range(n):
            log_emission[i] += _parabola(table, symbol, i, log_x) - log_x
    elif kind == GAMMA:
        log_x = math.log(value)
        for i in range(n):
            shape = table[symbol, SECOND, i] * log_x - table[symbol, FIRST, i] * value
            log_emission[i] += table[symbol, CONSTANT, i] + shape


@compiled
def add_vector(log_emission: Floats, table: Floats, symbol: int, vector: Floats) -> None:
    """Add ln p(vector | symbol, state) under a multivariate Gaussian. NaN adds nothing."""
    if symbol < 0 or math.isnan(vector[0]):
        return
    size = int(table[symbol, FIRST, 0])
    for i in range(len(log_emission)):
        total = table[symbol, CONSTANT, i]
        for a in range(size):
            whitened = 0.0
            for b in range(a + 1):
                distance = vector[b] - table[symbol, SECOND + b, i]
                whitened += table[symbol, SECOND + size * (a + 1) + b, i] * distance
            total -= 0.5 * whitened * whitened
        log_emission[i] += total


@inlined
def absorb_symbol(belief: Floats, table: Floats, symbol: int) -> float:
    """`absorb` a symbol alone. It needs no exponentials, so it is the quickest step."""
    return absorb_scaled(belief, table[symbol, WEIGHT]) if symbol >= 0 else 0.0


@inlined
def absorb_value(
    belief: Floats, table: Floats, symbol: int, value: float, scratch: Floats
) -> float:
    """`absorb` the value of a symbol that has been absorbed already, such as a late duration."""
    evidence = 0.0
    if symbol >= 0 and not math.isnan(value):
        for i in range(len(scratch)):
            scratch[i] = 0.0
        add_value(scratch, table, symbol, value)
        evidence = absorb(belief, scratch)
    return evidence
