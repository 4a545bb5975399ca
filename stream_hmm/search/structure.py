"""The shape of a model to fit, and the values from which Baum-Welch starts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_hmm.arrays import Floats, Ints
from stream_hmm.hmm import HMM, Channel, Exponential, Gaussian, LogNormal, Prior
from stream_hmm.search.events import END, MARK
from stream_hmm.search.model import CHANNEL, Duration
from stream_hmm.search.sessions import Sessions
from stream_hmm.search.settings import TrainingSettings

_PHASE_CHANGE = 0.02  # Starting small makes a phase a lasting thing, not a kind of single action.
_PRIOR_MOVES = 10  # Each state is pulled towards the whole log by this many imagined moves,
_PRIOR_DURATIONS = 3  # and by this many imagined durations.
_NO_PHASE = -1
_LONGEST_S = 1e10


@dataclass(frozen=True)
class Structure:
    """The states of every phase, then the one that ends a session.

    A state has a phase, a role (the actions that it can emit) and one of the role's variants.
    """

    settings: TrainingSettings
    symbols: tuple[str, ...]
    variants: int

    @property
    def roles(self) -> Ints:
        """Each symbol's role. The end has the last."""
        if self.settings.states == "per_action":
            return np.arange(len(self.symbols))
        return np.array([{MARK: 1, END: 2}.get(symbol, 0) for symbol in self.symbols])

    @property
    def states(self) -> Ints:
        """The phase, the role and the variant of each state, (3, states)."""
        end = self.roles[-1]
        grid = np.indices((len(self.settings.phases), end, self.variants)).reshape(3, -1)
        return np.column_stack([grid, [_NO_PHASE, end, 0]])

    def state_names(self, phases: list[str]) -> list[str]:
        work = ("work", MARK) if self.settings.states == "work_and_mark" else self.symbols
        return [
            f"{work[role]}{variant + 1 if self.variants > 1 else ''}@{phases[phase]}"
            for phase, role, variant in self.states.T[:-1]
        ] + [END]

    def reads_duration(self, symbol: str) -> bool:
        fixed = symbol == MARK and self.settings.mark_duration_s is not None
        return self.settings.durations != "none" and symbol != END and not fixed

    def sequences(self, sessions: Sessions) -> tuple[tuple[Ints, Floats], Ints]:
        """Symbols with durations, and the sessions' lengths, each with its end."""
        ends = sessions.lengths.cumsum()
        symbols = np.insert(sessions.codes(self.symbols), ends, len(self.symbols) - 1)
        durations = sessions.durations_s().clip(max=self.settings.max_gap_s or _LONGEST_S)
        return (symbols, np.insert(durations, ends, np.nan)), sessions.lengths + 1

    def observations(self, symbols: Ints, durations: Floats) -> Any:
        """The sequences as the HMM takes them."""
        return (symbols, durations) if any(map(self.reads_duration, self.symbols)) else symbols

    def start(self, symbols: Ints, durations: Floats, restart: int) -> tuple[HMM, Prior]:
        """A model close to the log's plain Markov chain, with its phases set a little apart.

        The first restart tries the thesis' pattern: later phases are quicker and mark more often.
        """
        random = np.random.default_rng([self.settings.seed, restart])
        phase, role, variant = self.states
        pooled = self._pooled_moves(symbols)
        lean = np.tile([0.5, -0.3], (len(self.symbols), 1))
        lean[np.array(self.symbols) != MARK, 0] = 0
        if restart:
            lean = random.normal(0, 0.5, lean.shape)
        place = phase - phase[:-1].mean()
        noise = random.normal(0, 0.2, pooled.shape) + place * lean[self._symbol_of(role), 0]
        moves = _normalised(pooled * np.exp(noise))
        spread = 1.5 * (variant - (self.variants - 1) / 2) / self.variants
        densities = {
            symbol: [
                self.density(durations[symbols == code], shift)
                for shift in spread + place * lean[code, 1]
            ]
            for code, symbol in enumerate(self.symbols)
            if self.reads_duration(symbol)
        }
        shares = np.bincount(symbols, minlength=len(self.symbols)) + 1
        weights = _normalised((role[:, None] == self.roles) * shares)
        hmm = HMM(
            states=self.state_names(list(self.settings.phases)),
            start=moves[-1],
            transition=moves[:-1],
            channels={CHANNEL: Channel(symbols=self.symbols, weights=weights, densities=densities)},
        )
        pull = _PRIOR_MOVES * pooled
        return hmm, Prior(pull[-1] / _PRIOR_MOVES, pull[:-1], weights, _PRIOR_DURATIONS)

    def density(self, durations: Floats, shift: float = 0) -> Duration:
        """A density for these durations, moved by `shift` standard deviations of their logs."""
        known = durations[~np.isnan(durations)]
        logs = np.log(known[known > 0]) if known.any() else np.zeros(1)
        sigma = max(logs.std(), 0.1)
        scaled = np.exp(logs + shift * sigma)
        if self.settings.durations == "gaussian":
            return Gaussian(mean=scaled.mean(), variance=scaled.var() + 1e-3)
        if self.settings.durations == "exponential":
            return Exponential(rate=1 / scaled.mean())
        p_zero = (np.count_nonzero(known == 0) + 0.01) / (len(known) + 1)
        return LogNormal(mu=np.log(scaled).mean(), sigma=sigma, p_zero=p_zero)

    def _symbol_of(self, role: Ints) -> Ints:
        return np.asarray((role[:, None] == self.roles).argmax(axis=1))

    def _pooled_moves(self, symbols: Ints) -> Floats:
        """Transitions as the whole log has them, and in a last row the start."""
        phase, role, _ = self.states
        steps, end = self.roles[symbols], self.roles[-1]
        counts = np.full((end + 1, end + 1), 0.1)
        np.add.at(counts, (np.roll(steps, 1), steps), 1)  # A start is what follows an end.
        jump = phase - phase[:, None]
        changes = (jump != 0) if self.settings.returns else (jump == 1)
        rate = _PHASE_CHANGE
        if self.settings.phase_changes == "after_mark":
            changes &= (role == self.roles[self.symbols.index(MARK)])[:, None]
            rate *= 5
        into = np.where(phase == _NO_PHASE, self.variants, (jump == 0) + rate * changes)
        moves = counts[np.ix_(role, role)] * into
        first = phase >= 0 if self.settings.returns else phase == 0
        moves[-1] = phase == _NO_PHASE
        return _normalised(np.vstack([moves, counts[end, role] * first]))


def _normalised(rows: Floats) -> Floats:
    return np.asarray(rows / rows.sum(axis=1, keepdims=True))
