"""A model as a chain in which each state has one action, and the waits that follow from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from stream_hmm.arrays import Bools, Floats, Ints
from stream_hmm.hmm.passage import Passage, first_passage
from stream_hmm.search.events import END
from stream_hmm.search.model import Duration, SearchModel
from stream_hmm.search.state import MARK_CODE

UNSEEN = 1e-9
"""The probability of a move, or an action, that the model rules out but a live log has."""
_SURVIVAL = 0.999  # Of each step, so that visits can be counted where sessions never end.


@dataclass(frozen=True)
class Capped:
    """A duration that is held between 0 and `longest`."""

    free: Duration
    longest: float

    def cdf(self, x: ArrayLike) -> Floats:
        return np.where(np.less(x, self.longest), self.free.cdf(x), 1.0)

    @cached_property
    def mean(self) -> float:
        times = np.append(0, self.longest * np.geomspace(1e-8, 1, 800))
        return float(np.trapezoid(1 - self.free.cdf(times), times))


@dataclass(frozen=True)
class Chain:
    """One entry for each pair of an HMM state and an action that it can emit.

    What a row of `transition` lacks of 1 is the chance that the session ends.
    """

    state: Ints
    action: Ints
    phase: Ints
    start: Floats
    transition: Floats
    durations: list[Capped]

    @classmethod
    def of(cls, model: SearchModel) -> "Chain":
        symbols, weights = model.channel.symbols, np.array(model.channel.weights)
        state, symbol = np.nonzero((weights > 0) & (np.array(symbols) != END))
        weight = weights[state, symbol]
        phase = np.array([model.phases.index(model.state_phases[i]) for i in state])
        start = np.array(model.hmm.start)[state] * weight
        start += UNSEEN * (np.isin(phase, phase[start > 0]) | ~start.any())
        transition = np.array(model.hmm.transition)[np.ix_(state, state)] * weight
        unseen = UNSEEN * (phase[:, None] == phase)
        transition = (transition + unseen) / (1 + unseen.sum(axis=1, keepdims=True))
        # A row that was written by hand may be a rounding error over 1.
        transition /= np.maximum(transition.sum(axis=1, keepdims=True), 1)
        names = [symbols[code] for code in symbol]
        durations = [model.duration(int(i), name) for i, name in zip(state, names, strict=True)]
        return cls(
            state,
            np.array([model.actions.index(name) for name in names]),
            phase,
            start / start.sum(),
            transition,
            [Capped(duration, model.max_gap_s) for duration in durations if duration],
        )

    @property
    def is_mark(self) -> Bools:
        return np.equal(self.action, MARK_CODE)

    @cached_property
    def mean_durations(self) -> Floats:
        return np.array([duration.mean for duration in self.durations])

    @cached_property
    def passage(self) -> Passage:
        return first_passage(self.transition, self.mean_durations, self.is_mark)

    @cached_property
    def visits(self) -> Floats:
        """How often a session is expected to be in each state."""
        onward = np.eye(len(self.start)) - _SURVIVAL * self.transition
        return np.asarray(np.linalg.solve(onward.T, self.start).clip(UNSEEN))

    def phase_waits(self) -> Floats:
        """The expected seconds from an event in each phase to the next mark, if one comes."""
        weight = self.visits * self.passage.probability
        return np.bincount(self.phase, weight * self.passage.mean) / np.bincount(self.phase, weight)


def expected_waits(model: SearchModel) -> dict[str, float]:
    """The expected seconds to the next mark: from a session's start, and from within each phase."""
    chain = Chain.of(model)
    start = np.average(chain.passage.mean, weights=chain.start * chain.passage.probability)
    by_phase = zip(model.phases, chain.phase_waits().tolist(), strict=True)
    return {"(start)": float(start), **dict(by_phase)}
