"""Ridge regression with weights for each action, which share what the actions have in common."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from stream_hmm.arrays import Bools, Floats, Ints

_ITERATIONS = 25
_PENALTIES = (100_000.0, 4000.0, 1000.0, 250.0, 60.0)
_FIRMEST_ON_CONSTANTS = 20.0
# The pinball loss is rounded off within this distance of its corner. Any wider, and a quantile
# slips off a wait that many events share, as they do when dwell time makes the marks.
_CORNER = 0.003
_FEW_USERS = 10


class Loss(Protocol):
    def constant(self, target: Floats) -> float:
        """The best score to give every target alike."""

    def value(self, target: Floats, score: Floats) -> Floats: ...

    def slopes(self, target: Floats, score: Floats) -> tuple[Floats, Floats]:
        """The downhill slope, and a curvature large enough for a Newton step not to overshoot."""


@dataclass(frozen=True)
class Quantile:
    level: float

    def constant(self, target: Floats) -> float:
        return float(np.quantile(target, self.level))

    def value(self, target: Floats, score: Floats) -> Floats:
        return (target - score) * (self.level - (target < score))

    def slopes(self, target: Floats, score: Floats) -> tuple[Floats, Floats]:
        curvature = 0.5 / np.maximum(np.abs(target - score), _CORNER)
        return curvature * (target - score) + self.level - 0.5, curvature


class LogMean:
    """The logarithm of a mean, for targets that are logarithms (the gamma deviance)."""

    def constant(self, target: Floats) -> float:
        return float(np.log(np.exp(target).mean()))

    def value(self, target: Floats, score: Floats) -> Floats:
        return np.exp(target - score) + score

    def slopes(self, target: Floats, score: Floats) -> tuple[Floats, Floats]:
        ratio = np.exp(target - score)
        return ratio - 1, np.maximum(ratio, 1)


class LogOdds:
    """The log-odds of a target of 1."""

    def constant(self, target: Floats) -> float:
        return float(np.log((target.sum() + 1) / ((1 - target).sum() + 1)))

    def value(self, target: Floats, score: Floats) -> Floats:
        return np.logaddexp(0, score) - target * score

    def slopes(self, target: Floats, score: Floats) -> tuple[Floats, Floats]:
        p = 0.5 + 0.5 * np.tanh(score / 2)
        return target - p, np.maximum(p * (1 - p), np.abs(target - p) / 2)


@dataclass(frozen=True)
class Regression:
    """A row's score is its action's weights times its `signals`, the first of which is 1."""

    loss: Loss
    target: Floats
    signals: Floats
    scale: Floats
    """By signal: a weight is penalised in proportion to the square of this."""
    action: Ints
    n_actions: int
    user: Ints
    fold: Ints

    def fit(self, penalty: float, rows: Bools | bool = True) -> Floats:
        """The weights, (actions, signals), by reweighted least squares."""
        size = len(self.scale)
        groups = [rows & (self.action == code) for code in range(self.n_actions)]
        parts = [(self.signals[group], self.target[group]) for group in groups]
        firmness = penalty * self.scale**2
        firmness[0] = min(penalty / 10, _FIRMEST_ON_CONSTANTS)
        # An action's weights are the sum of shared ones and its own, which are penalised alike.
        prior = np.kron(np.linalg.inv(np.eye(self.n_actions) + 1), np.diag(firmness))
        start = np.zeros((self.n_actions, size))
        start[:, 0] = self.loss.constant(np.concatenate([target for _, target in parts]))
        weights = start.copy()
        for _ in range(_ITERATIONS):
            hessian, downhill = prior.copy(), prior @ (start - weights).ravel()
            for code, (signals, target) in enumerate(parts):
                slope, curvature = self.loss.slopes(target, signals @ weights[code])
                own = slice(code * size, (code + 1) * size)
                hessian[own, own] += (signals.T * curvature) @ signals
                downhill[own] += slope @ signals
            weights += np.linalg.solve(hessian, downhill).reshape(weights.shape)
        return weights

    def held_out_scores(self, penalty: float) -> Floats:
        """Each row's score under weights fitted to the other folds."""
        folds, fold = np.unique(self.fold, return_inverse=True)
        weights = np.array([self.fit(penalty, self.fold != index) for index in folds])
        return np.asarray((weights[fold, self.action] * self.signals).sum(axis=1))

    def choose_penalty(self) -> float:
        """The geometric mean of the penalties that held-out users cannot tell from the best.

        On a small log, any single winner is mostly chance.
        """
        users, user = np.unique(self.user, return_inverse=True)
        losses = [self.loss.value(self.target, self.held_out_scores(p)) for p in _PENALTIES]
        by_user = np.array([np.bincount(user, loss) for loss in losses])
        excess = by_user - by_user[by_user.sum(axis=1).argmin()]
        # Two standard errors; or more, where they rest on too few users to be trusted.
        margin = 2 * max(1, _FEW_USERS / len(users)) * np.sqrt((excess**2).sum(axis=1))
        return float(np.exp(np.log(_PENALTIES)[excess.sum(axis=1) <= margin].mean()))
