"""The M-step for densities: weighted maximum likelihood, above a floor on the variance."""

import numpy as np

from stream_hmm.compiled import compiled
from stream_hmm.hmm.densities import LEAST_P_ZERO, Exponential, Gamma, Gaussian, LogNormal
from stream_hmm.hmm.terms import Parameters, Term
from stream_hmm.hmm.types import Floats, Ints

LEAST_WEIGHT = 1e-12  # With less data than this, a density stays as it was.
LEAST_SPREAD = 1e-3  # Of a state's values, as a share of the spread of all values.


class Estimator:
    """Fits the densities of one term, in many states at once, to the values that it can emit."""

    def __init__(self, term: Term, values: Floats, min_variance: float = 0.0) -> None:
        """`values` is (rows, dimension), with NaN where a row has none."""
        self.family = term.family
        values = values[:, : term.dimension]
        usable = ~np.isnan(values[:, 0])
        self.present = np.flatnonzero(usable)
        self.zeros = np.flatnonzero(values[:, 0] == 0)
        if self.family in (LogNormal, Gamma):
            usable &= values[:, 0] > 0
        self.rows = np.flatnonzero(usable)
        self.values = values[usable]
        if self.family is LogNormal:
            self.features = np.log(self.values)
        elif self.family is Gamma:
            self.features = np.hstack([self.values, np.log(self.values)])
        else:
            self.features = self.values
        relative = self.family in (LogNormal, Gamma)
        floors = [_variance_floor(column, relative) for column in self.values.T]
        self.floor = np.maximum(floors, min_variance)

    def estimate(self, weights: Floats, rows: Ints, previous: Parameters) -> Parameters:
        """The best parameters, where `weights[rows]` is (rows, states) and weighs each value."""
        total, mean, covariance = moments(self.features, weights, rows[self.rows])
        enough = total > LEAST_WEIGHT
        fitted = {name: array.copy() for name, array in previous.items()}
        for name, array in self._solve(mean[enough], covariance[enough]).items():
            fitted[name][enough] = array
        if "p_zero" in fitted:
            zeros = weights[rows[self.zeros]].sum(axis=0)
            seen = total + zeros > LEAST_WEIGHT
            share = zeros[seen] / (total + zeros)[seen]
            fitted["p_zero"][seen] = np.clip(share, LEAST_P_ZERO, 1 - LEAST_P_ZERO)
        return fitted

    def _solve(self, mean: Floats, covariance: Floats) -> Parameters:
        if self.family is Exponential:
            return {"rate": 1 / np.maximum(mean[:, 0], np.sqrt(self.floor))}
        if self.family is Gamma:
            shape = _gamma_shape(np.log(mean[:, 0]) - mean[:, 1], 1 / self.floor[0])
            return {"shape": shape, "rate": shape / mean[:, 0]}
        variance = np.maximum(covariance[:, 0, 0], self.floor[0])
        if self.family is Gaussian:
            return {"mean": mean[:, 0], "variance": variance}
        if self.family is LogNormal:
            return {"mu": mean[:, 0], "sigma": np.sqrt(variance)}
        return {"mean": mean, "covariance": _above_floor(covariance, self.floor)}


def _variance_floor(values: Floats, relative: bool) -> float:
    """The larger of the rounding noise in the values and a sliver of their spread.

    If `relative`, it is the variance of their logarithm, with the noise of the commonest value.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return LEAST_SPREAD**2 * (1.0 if relative else float(np.max(distinct**2, initial=0)) or 1.0)
    # A few distinct values say nothing about how finely they were measured.
    step = np.diff(distinct).min() if len(distinct) >= 10 else 0.0
    if relative:
        step, distinct = np.log1p(step / distinct[counts.argmax()]), np.log(distinct)
    low, high = np.quantile(distinct, [0.25, 0.75])
    return float(max(step**2 / 12, (LEAST_SPREAD * (high - low)) ** 2, 1e-200))


def _gamma_shape(gap: Floats, largest: float) -> Floats:
    """Solve ln(shape) - digamma(shape) = gap, by Minka's generalised Newton steps."""
    from scipy.special import digamma, polygamma

    gap = np.maximum(gap, max(0.25 / largest, 1e-9))
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    for _ in range(4):
        error = np.log(shape) - digamma(shape) - gap
        shape = 1 / (1 / shape + error / (shape - shape**2 * polygamma(1, shape)))
    return np.asarray(np.minimum(shape, largest))


def _above_floor(covariance: Floats, floor: Floats) -> Floats:
    """The most likely covariance with at least the floor's variance in every direction."""
    unit = np.sqrt(np.outer(floor, floor))
    spread, axes = np.linalg.eigh(covariance / unit)
    spread = np.maximum(spread, np.maximum(1, 1e-13 * spread[:, -1:]))
    raised = (axes * spread[:, None, :]) @ axes.transpose(0, 2, 1)
    return np.asarray((raised + raised.transpose(0, 2, 1)) / 2 * unit)


def moments(features: Floats, weights: Floats, rows: Ints) -> tuple[Floats, Floats, Floats]:
    """Total weight (states,), mean (states, D) and covariance (states, D, D) of the features."""
    size, states = features.shape[1], weights.shape[1]
    total, mean = np.zeros(states), np.zeros((size, states))
    scatter = np.zeros((size, size, states))
    _add_sums(total, mean, features, weights, rows)
    divisor = np.maximum(total, 1e-300)
    mean /= divisor
    _add_scatter(scatter, mean, features, weights, rows)
    return total, mean.T, (scatter / divisor).T


@compiled
def _add_sums(total: Floats, sums: Floats, features: Floats, weights: Floats, rows: Ints) -> None:
    for k in range(len(rows)):
        row = rows[k]
        for i in range(len(total)):
            total[i] += weights[row, i]
        for a in range(len(sums)):
            x = features[k, a]
            for i in range(len(total)):
                sums[a, i] += weights[row, i] * x


@compiled
def _add_scatter(out: Floats, mean: Floats, features: Floats, weights: Floats, rows: Ints) -> None:
    for k in range(len(rows)):
        row = rows[k]
        for a in range(len(mean)):
            for b in range(len(mean)):
                x, y = features[k, a], features[k, b]
                for i in range(mean.shape[1]):
                    out[a, b, i] += weights[row, i] * (x - mean[a, i]) * (y - mean[b, i])
