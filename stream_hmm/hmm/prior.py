"""Pseudo-counts, and the M-step for anything that is a table of probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stream_hmm.errors import InputError
from stream_hmm.hmm.model import HMM
from stream_hmm.hmm.types import Floats

PSEUDO_COUNT = 0.01
LEAST_PROBABILITY = 1e-100  # Only the zeros that a model came with are zeros.


@dataclass(frozen=True)
class Prior:
    """Pseudo-counts, added to the expected count of everything that is not fixed at zero.

    Each is a number, or an array shaped like its table; `emission` can also be given by channel.
    `density` is a number of pseudo-observations, spread like all the values of their space.
    """

    start: ArrayLike = PSEUDO_COUNT
    transition: ArrayLike = PSEUDO_COUNT
    emission: ArrayLike | Mapping[str, ArrayLike] = PSEUDO_COUNT
    density: float = 0.0

    def __post_init__(self) -> None:
        _table(self.density, (), "density")

    def for_chain(self, model: HMM) -> Floats:
        """The pseudo-counts of the transitions, and of the start as a last row."""
        transition = _table(self.transition, np.shape(model.transition), "transition")
        counts = np.vstack([transition, _table(self.start, (model.n_states,), "start")])
        return np.where(chain_of(model) > 0, counts, 0.0)

    def for_channel(self, model: HMM, name: str) -> Floats:
        """The pseudo-counts of a channel's weights, (states, symbols)."""
        given = self.emission
        if isinstance(given, Mapping):
            if unknown := given.keys() - model.channels.keys():
                raise InputError(f"the prior names the unknown channel {min(unknown)!r}")
            given = given.get(name, PSEUDO_COUNT)
        return _table(given, np.shape(model.channels[name].weights), f"channel {name!r}")


def chain_of(model: HMM) -> Floats:
    """The transition matrix, with the start distribution as a last row."""
    return np.array([*model.transition, model.start])


def _table(given: ArrayLike, shape: tuple[int, ...], place: str) -> Floats:
    try:
        counts = np.broadcast_to(np.asarray(given, dtype=float), shape)
    except ValueError:
        raise InputError(f"the prior for {place} does not fit the shape {shape}") from None
    if not (np.isfinite(counts) & (counts >= 0)).all():
        raise InputError(f"the prior for {place} must be finite and not negative")
    return counts


def normalise(counts: Floats, previous: Floats, axis: int) -> Floats:
    """Counts as probabilities. A row with no counts, and every zero, stays as it was."""
    totals = counts.sum(axis=axis, keepdims=True)
    shares = np.divide(counts, totals, out=previous.copy(), where=totals > 0)
    return np.where(previous > 0, np.maximum(shares, LEAST_PROBABILITY), 0.0)


def random_shares(rng: np.random.Generator, template: Floats, axis: int) -> Floats:
    """Probabilities drawn evenly from all that have the template's zeros."""
    return normalise(rng.exponential(size=template.shape) * (template > 0), template, axis)


def log_prior(pseudo_counts: Floats, probabilities: Floats) -> Floats:
    """What the pseudo-counts add to the objective. `probabilities` has restarts on a last axis."""
    logs = np.log(np.where(probabilities > 0, probabilities, 1.0))
    return np.asarray((pseudo_counts[..., None] * logs).sum(axis=(0, 1)))
