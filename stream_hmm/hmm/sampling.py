"""Sequences drawn from a model."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stream_hmm.compiled import loop
from stream_hmm.hmm.model import HMM, Channel
from stream_hmm.hmm.observations import offsets_of
from stream_hmm.hmm.prior import chain_of
from stream_hmm.hmm.types import Floats, Ints


class Sample(NamedTuple):
    """Observations by channel, in the form that inference takes, and the states behind them."""

    observations: dict[str, Any]
    states: Ints


def sample(model: HMM, lengths: ArrayLike, seed: int | np.random.Generator = 0) -> Sample:
    """Draw a sequence of each length, end to end; or one sequence, given one length."""
    rng = np.random.default_rng(seed)
    sizes = np.atleast_1d(lengths)
    offsets = offsets_of(sizes, int(sizes.sum()))
    states = np.empty(offsets[-1], dtype=np.int64)
    _walk(_cumulative(chain_of(model)), offsets, rng.random(len(states)), states)
    observations = {name: _emit(channel, states, rng) for name, channel in model.channels.items()}
    return Sample(observations, states)


def _cumulative(rows: ArrayLike) -> Floats:
    """Running sums that end on exactly 1, so that no draw lands on a zero."""
    sums = np.cumsum(rows, axis=1)
    return np.asarray(sums / sums[:, -1:])


@loop
def _walk(cumulative: Floats, offsets: Ints, draws: Floats, states: Ints) -> None:
    for s in range(len(offsets) - 1):
        row = len(cumulative) - 1
        for t in range(offsets[s], offsets[s + 1]):
            state = 0
            while draws[t] >= cumulative[row, state]:
                state += 1
            states[t] = row = state


def _emit(channel: Channel, states: Ints, rng: np.random.Generator) -> Any:
    symbols = np.empty(len(states), dtype=np.int64)
    values = np.full((len(states), channel.dimension), np.nan)
    for state, cumulative in enumerate(_cumulative(channel.weights)):
        steps = np.flatnonzero(states == state)
        symbols[steps] = np.searchsorted(cumulative, rng.random(len(steps)), side="right")
        for code, symbol in enumerate(channel.symbols):
            if symbol in channel.densities:
                density, rows = channel.densities[symbol][state], steps[symbols[steps] == code]
                draws = density.sample(rng, len(rows))
                values[rows, : density.dimension] = draws.reshape(len(rows), density.dimension)
    if not channel.densities:
        return symbols
    numbers = values[:, 0] if channel.dimension == 1 else values
    return numbers if len(channel.symbols) == 1 else (symbols, numbers)
