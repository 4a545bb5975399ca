"""Templates for fitting: which transitions and emissions a model may have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stream_hmm.errors import InputError
from stream_hmm.hmm.densities import Density
from stream_hmm.hmm.model import HMM, VALUE, Channel
from stream_hmm.hmm.types import Bools, Floats


def ergodic(n_states: int) -> Bools:
    """Every state can follow every state."""
    return np.ones((n_states, n_states), dtype=bool)


def left_to_right(n_states: int, max_jump: int | None = None) -> Bools:
    """The state's index never falls, and rises by at most `max_jump` (Bakis)."""
    return semi_bakis([1] * n_states, max_jump)


def semi_bakis(phase_sizes: Sequence[int], max_jump: int | None = 1) -> Bools:
    """Ergodic phases in a row; any state can move on by at most `max_jump` phases.

    >>> semi_bakis([2, 1]).astype(int).tolist()
    [[1, 1, 1], [1, 1, 1], [0, 0, 1]]
    """
    phase = np.repeat(np.arange(len(phase_sizes)), phase_sizes)
    jump = phase[None, :] - phase[:, None]
    return (jump >= 0) & (jump <= (len(phase_sizes) if max_jump is None else max_jump))


@dataclass(frozen=True)
class Spaces:
    """The form of a channel.

    `density` is an example of the family: one for all symbols, or by symbol for those that have a
    value. `allowed` (states, symbols) is false where a state never emits a symbol.
    """

    symbols: Sequence[str] = (VALUE,)
    density: Density | Mapping[str, Density] | None = None
    allowed: ArrayLike | None = None


def template(
    states: int | Sequence[str],
    channels: Mapping[str, Spaces],
    *,
    transition: ArrayLike | None = None,
    start: ArrayLike | None = None,
) -> HMM:
    """A model to fit, with even probabilities. Zeros in `transition` and `start` stay zero."""
    names = (
        [f"s{i}" for i in range(states)] if isinstance(states, int | np.integer) else list(states)
    )
    n = len(names)
    if n == 0:
        raise InputError("a model needs at least one state")
    return HMM(
        states=names,
        start=_normalised(start, (n,), "start"),
        transition=_normalised(transition, (n, n), "transition"),
        channels={name: _channel(name, spaces, n) for name, spaces in channels.items()},
    )


def _channel(name: str, spaces: Spaces, n_states: int) -> Channel:
    density = spaces.density or {}
    by_symbol = density if isinstance(density, Mapping) else dict.fromkeys(spaces.symbols, density)
    weights = _normalised(spaces.allowed, (n_states, len(spaces.symbols)), f"channel {name!r}")
    return Channel(symbols=spaces.symbols, weights=weights, densities=dict(by_symbol))


def _normalised(allowed: ArrayLike | None, shape: tuple[int, ...], place: str) -> Floats:
    rows = np.ones(shape) if allowed is None else np.asarray(allowed, dtype=float)
    if rows.shape != shape:
        raise InputError(f"{place} has the shape {rows.shape}, not {shape}")
    totals = rows.sum(axis=-1, keepdims=True)
    if not (totals > 0).all():
        raise InputError(f"{place}: row {np.argmin(totals) + 1} allows nothing")
    return np.asarray(rows / totals)
