"""Log-likelihoods of one observation in every state, read from a channel's table.

A table is one array, (entries, rows, states). It has an entry for each symbol, then one for each
mixture component. An entry's rows are its weight, its kind and the coefficients of its density.
"""

import math

import numpy as np

from stream_hmm.compiled import loop, step
from stream_hmm.hmm.lanes import LANES, in_lanes, load, spread, store
from stream_hmm.hmm.rows import add_into, clear
from stream_hmm.hmm.steps import FAINT, LOG_FAINT, absorb, absorb_scaled, log_add
from stream_hmm.hmm.types import Floats, log

WEIGHT, LOG_WEIGHT, KIND, CONSTANT = range(4)
CENTRE, CURVATURE, SLOPE, POWER, LOG_ZERO = range(4, 9)  # The further rows of a scalar density,
SIZE, MEAN = 4, 5  # of a multivariate one, where the whitening matrix follows the mean,
FIRST_COMPONENT, END = 3, 4  # and of a mixture.

NO_DENSITY, EXPONENTIAL, GAUSSIAN, LOG_NORMAL, GAMMA, MULTIVARIATE, MIXTURE = range(7)

Entry = tuple[Floats, int, list[Floats]]


def pack(entries: list[Entry]) -> Floats:
    """Lay out (weight, kind, coefficients) entries as a table; each array is (states,)."""
    depth = max(LOG_ZERO + 1, *(CONSTANT + len(coefficients) for _, _, coefficients in entries))
    table = np.zeros((len(entries), depth, len(entries[0][0])))
    for entry, (weight, kind, coefficients) in zip(table, entries, strict=True):
        entry[LOG_WEIGHT] = log(weight)
        faint = FAINT / (1 + np.maximum(LOG_FAINT - entry[LOG_WEIGHT], 0))
        entry[WEIGHT] = np.where(weight < FAINT, faint, weight)
        entry[KIND] = kind
        for row, coefficient in enumerate(coefficients, CONSTANT):
            entry[row] = coefficient
    return table


@step
def add_symbol(log_emission: Floats, table: Floats, symbol: int) -> None:
    """Add ln P(symbol | state). A negative symbol is missing, and adds nothing."""
    if symbol >= 0:
        add_into(log_emission, table[symbol, LOG_WEIGHT])


@step
def add_value(log_emission: Floats, table: Floats, symbol: int, value: float) -> None:
    """Add ln p(value | symbol, state), for a space of one dimension.

    NaN, a negative symbol and a symbol with no density add nothing. Under a density of
    durations, a negative value counts as 0.
    """
    kind = NO_DENSITY if symbol < 0 or math.isnan(value) else int(table[symbol, KIND, 0])
    takes_log = LOG_NORMAL <= kind <= GAMMA
    if kind == MIXTURE:
        _add_mixture(log_emission, table, symbol, value)
    elif takes_log and value <= 0.0:
        add_into(log_emission, table[symbol, LOG_ZERO])
    elif kind != NO_DENSITY:
        x = value if kind == GAUSSIAN or value > 0.0 else 0.0
        log_x = math.log(x) if takes_log else 0.0
        _add_curve(log_emission, table[symbol], log_x if kind == LOG_NORMAL else x, log_x)


@step
def _add_curve(out: Floats, entry: Floats, u: float, log_x: float) -> None:
    """Every scalar log density is `constant + power ln x - (slope + curvature d) d`.

    Here d is `u - centre`, and u is x, or ln x for the log-normal.
    """
    whole = in_lanes(out, entry)
    for i in range(0, whole, LANES):
        ds = spread(u) - load(entry, (CENTRE, i))
        falls = (load(entry, (SLOPE, i)) + load(entry, (CURVATURE, i)) * ds) * ds
        levels = load(entry, (CONSTANT, i)) + load(entry, (POWER, i)) * spread(log_x)
        store(out, i, load(out, i) + (levels - falls))
    for i in range(whole, len(out)):
        d = u - entry[CENTRE, i]
        fall = (entry[SLOPE, i] + entry[CURVATURE, i] * d) * d
        out[i] += entry[CONSTANT, i] + entry[POWER, i] * log_x - fall


@loop
def _add_mixture(log_emission: Floats, table: Floats, symbol: int, value: float) -> None:
    for i in range(len(log_emission)):
        total = -math.inf
        for m in range(int(table[symbol, FIRST_COMPONENT, 0]), int(table[symbol, END, 0])):
            d = value - table[m, CENTRE, i]
            level = table[m, LOG_WEIGHT, i] + table[m, CONSTANT, i]
            total = log_add(total, level - table[m, CURVATURE, i] * d * d)
        log_emission[i] += total


@loop
def add_vector(log_emission: Floats, table: Floats, symbol: int, vector: Floats) -> None:
    """Add ln p(vector | symbol, state) under a multivariate Gaussian. NaN adds nothing."""
    if symbol < 0 or math.isnan(vector[0]):
        return
    size = int(table[symbol, SIZE, 0])
    for i in range(len(log_emission)):
        total = table[symbol, CONSTANT, i]
        for a in range(size):
            whitened = 0.0
            for b in range(a + 1):
                distance = vector[b] - table[symbol, MEAN + b, i]
                whitened += table[symbol, MEAN + size * (a + 1) + b, i] * distance
            total -= 0.5 * whitened * whitened
        log_emission[i] += total


@step
def absorb_symbol(belief: Floats, table: Floats, symbol: int) -> float:
    """`absorb` a symbol alone. It needs no exponentials, so it is the quickest step."""
    return absorb_scaled(belief, table[symbol, WEIGHT]) if symbol >= 0 else 0.0


@step
def absorb_value(
    belief: Floats, table: Floats, symbol: int, value: float, scratch: Floats
) -> float:
    """`absorb` the value of a symbol that has been absorbed already, such as a late duration."""
    evidence = 0.0
    if symbol >= 0 and not math.isnan(value):
        row = scratch[: len(belief)]
        clear(row)
        add_value(row, table, symbol, value)
        evidence = absorb(belief, row)
    return evidence
