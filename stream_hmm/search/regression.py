"""Ridge regression with weights for each action, which share what the actions have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from stream_hmm.arrays import Bools, Floats, Ints

Slopes = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""From targets and linear scores, the loss's downhill slope and a safe curvature, by row."""

_ITERATIONS = 25
_CORNER = 0.03  # The pinball loss is rounded off within this distance of its corner.
_FIRMEST_ON_CONSTANTS = 20.0


def pinball(level: float) -> Slopes:
    """The loss whose best score is a quantile of the targets."""
    return partial(_pinball, level)


def _pinball(level: float, target: Floats, score: Floats) -> tuple[Floats, Floats]:
    curvature = 0.5 / np.maximum(np.abs(target - score), _CORNER)
    return curvature * (target - score) + level - 0.5, curvature


def gamma(target: Floats, score: Floats) -> tuple[Floats, Floats]:
    """The loss whose best score is the logarithm of a mean, for targets that are logarithms."""
    ratio = np.exp(target - score)
    return ratio - 1, np.maximum(ratio, 1)


def logistic(target: Floats, score: Floats) -> tuple[Floats, Floats]:
    """The loss whose best score is the log-odds of a target of 1."""
    p = 0.5 + 0.5 * np.tanh(score / 2)
    return target - p, np.maximum(p * (1 - p), np.abs(target - p) / 2)


@dataclass(frozen=True)
class Regression:
    """A score is `offset` plus the action's weights times `signals`, the first of which is 1."""

    signals: Floats
    action: Ints
    n_actions: int
    offset: float
    target: Floats
    """NaN for a row that teaches nothing."""
    slopes: Slopes

    def fit(self, penalty: float, rows: Bools) -> Floats:
        """The weights, (actions, signals), by reweighted least squares on these `rows`."""
        size = self.signals.shape[1]
        groups = [
            rows & ~np.isnan(self.target) & (self.action == code) for code in range(self.n_actions)
        ]
        parts = [(self.signals[g], self.target[g]) for g in groups]
        # An action's weights are the sum of shared ones and its own, which are penalised alike.
        sharing = np.linalg.inv(np.eye(self.n_actions) + 1)
        on_constants = min(penalty / 10, _FIRMEST_ON_CONSTANTS)
        prior = np.kron(sharing, np.diag([on_constants] + [penalty] * (size - 1)))
        weights = np.zeros((self.n_actions, size))
        for _ in range(_ITERATIONS):
            hessian, downhill = prior.copy(), -prior @ weights.ravel()
            for code, (signals, target) in enumerate(parts):
                slope, curvature = self.slopes(target, self.offset + signals @ weights[code])
                own = slice(code * size, (code + 1) * size)
                hessian[own, own] += (signals.T * curvature) @ signals
                downhill[own] += slope @ signals
            weights += np.linalg.solve(hessian, downhill).reshape(weights.shape)
        return weights

    def held_out_scores(self, penalty: float, fold: Ints) -> Floats:
        """The score of each row, under weights fitted to the other folds."""
        weights = np.array([self.fit(penalty, fold != index) for index in range(fold.max() + 1)])
        return np.asarray(self.offset + (weights[fold, self.action] * self.signals).sum(axis=1))
