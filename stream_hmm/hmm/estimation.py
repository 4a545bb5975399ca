"""The M-step for densities: weighted maximum likelihood, above a floor on the variance."""

import numpy as np

from stream_hmm.compiled import loop
from stream_hmm.hmm.densities import LEAST_P_ZERO, Exponential, Gamma, Gaussian, LogNormal
from stream_hmm.hmm.rows import add_into
from stream_hmm.hmm.terms import Parameters, Term
from stream_hmm.hmm.types import Floats, Ints

LEAST_WEIGHT = 1e-12  # With less data than this, a density stays as it was.
FEW_VALUES = 10  # Fewer distinct values than this say nothing of how finely they were measured.
SEED_VALUES = 256  # A random start is fitted to about this many values.


class Estimator:
    """Fits the densities of one term, in many states at once, to the values that it can emit."""

    def __init__(self, term: Term, values: Floats, counts: Floats) -> None:
        """`values` is (rows, dimension), with NaN where a row has none; `counts` is (rows,)."""
        self.family = term.family
        self.positive = self.family in (LogNormal, Gamma)
        values = values[:, : term.dimension]
        present = ~np.isnan(values[:, 0])
        self.pooled = np.where(present, counts / max(counts[present].sum(), LEAST_WEIGHT), 0.0)
        self.zeros = np.flatnonzero(values[:, 0] == 0)
        self.rows = np.flatnonzero(values[:, 0] > 0 if self.positive else present)
        values, counts = values[self.rows], counts[self.rows]
        self.floor = np.array([self._floor(column, counts) for column in values.T])
        self.features = np.log(values) if self.family is LogNormal else values
        if self.family is Gamma:
            self.features = np.hstack([values, np.log(values)])
        self._seeds = _spaced(values[:, 0], counts) if len(values) else self.rows
        self._ranks = values[self._seeds].argsort(axis=0).argsort(axis=0) / max(len(self._seeds), 1)

    def estimate(self, weights: Floats, rows: Ints, previous: Parameters) -> Parameters:
        """The best parameters, where `weights[rows]` is (rows, states) and weighs each value."""
        total, fitted = self._fit(self.features, weights, rows[self.rows], previous)
        if self.positive:
            zeros = weights[rows[self.zeros]].sum(axis=0)
            seen = total + zeros > LEAST_WEIGHT
            fitted["p_zero"][seen] = _clip_p_zero(zeros[seen] / (total + zeros)[seen])
        return fitted

    def draw(self, rng: np.random.Generator, template: Parameters, centres: Floats) -> Parameters:
        """A random start, in which each state fits the values near a quantile in `centres`."""
        count = len(self._seeds)
        near = np.empty((0, len(centres)))
        if count:
            apart = self._ranks[:, None] - self._ranks[(centres * count).astype(int)]
            near = np.exp(-0.5 * (apart**2).mean(axis=-1) / rng.uniform(0.05, 0.3) ** 2)
        _, fitted = self._fit(self.features[self._seeds], near, np.arange(count), template)
        if self.positive:
            fitted["p_zero"][:] = _clip_p_zero(self.pooled[self.zeros].sum())
        return fitted

    def _fit(
        self, features: Floats, weights: Floats, rows: Ints, previous: Parameters
    ) -> tuple[Floats, Parameters]:
        total, mean, covariance = _moments(features, weights, rows)
        enough = total > LEAST_WEIGHT
        fitted = {name: array.copy() for name, array in previous.items()}
        for name, array in self._solve(mean[enough], covariance[enough]).items():
            fitted[name][enough] = array
        return total, fitted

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

    def _floor(self, values: Floats, counts: Floats) -> float:
        """The least variance: that of rounding, to the finest step that the values show.

        For log-normal and gamma densities it is the variance of the logarithm.
        """
        distinct = np.unique(values)
        if self.family is Exponential:
            step = distinct[distinct > 0][0] if distinct.any() else 1.0
        elif len(distinct) < FEW_VALUES:
            gaps = np.diff(np.log(distinct) if self.positive else distinct)
            return max(1e-6 * float(gaps.min() if len(gaps) else 1.0) ** 2, 1e-100)
        elif self.positive:
            short = values[_spaced(values, counts)[SEED_VALUES // 4]]
            tick = np.log1p(np.diff(distinct).min() / short)
            step = max(tick, np.quantile(np.diff(np.log(distinct)), 0.25))
        else:
            step = np.quantile(np.diff(distinct), 0.25)
        return max(float(step) ** 2 / 12, 1e-100)


def _clip_p_zero(share: Floats) -> Floats:
    return np.clip(share, LEAST_P_ZERO, 1 - LEAST_P_ZERO)


def _spaced(values: Floats, counts: Floats) -> Ints:
    """The places of evenly spaced quantiles, in order."""
    order = values.argsort(kind="stable")
    reached = counts[order].cumsum()
    levels = (np.arange(SEED_VALUES) + 0.5) / SEED_VALUES * reached[-1]
    return np.asarray(order[reached.searchsorted(levels)])


def _gamma_shape(gap: Floats, largest: float) -> Floats:
    """Solve ln(shape) - digamma(shape) = gap, by Minka's generalised Newton steps."""
    from scipy.special import digamma, polygamma

    gap = np.maximum(gap, max(0.25 / largest, 1e-8))
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    for _ in range(4):
        error = np.log(shape) - digamma(shape) - gap
        shape = 1 / (1 / shape + error / (shape - shape**2 * polygamma(1, shape)))
    return np.asarray(np.minimum(shape, largest))


def _above_floor(covariance: Floats, floor: Floats) -> Floats:
    """The most likely covariance with at least the floor's variance in every direction."""
    unit = np.sqrt(np.outer(floor, floor))
    spread, axes = np.linalg.eigh(covariance / unit)
    spread = np.maximum(spread, np.maximum(1, 1e-12 * spread[:, -1:]))
    raised = (axes * spread[:, None, :]) @ axes.transpose(0, 2, 1)
    return np.asarray((raised + raised.transpose(0, 2, 1)) / 2 * unit)


def _moments(features: Floats, weights: Floats, rows: Ints) -> tuple[Floats, Floats, Floats]:
    """Total weight (states,), mean (states, D) and covariance (states, D, D) of the features."""
    size, states = features.shape[1], weights.shape[1]
    total, mean = np.zeros(states), np.zeros((size, states))
    scatter = np.zeros((size, size, states))
    _add_sums(total, mean, features, weights, rows)
    divisor = np.maximum(total, 1e-300)
    mean /= divisor
    _add_scatter(scatter, mean, features, weights, rows)
    return total, mean.T, (scatter / divisor).T


def sum_rows(weights: Floats, rows: Ints) -> Floats:
    """`weights[rows].sum(axis=0)`, without the copy."""
    total = np.zeros(weights.shape[1])
    _add_sums(total, np.empty((0, 0)), np.empty((0, 0)), weights, rows)
    return total


@loop
def _add_sums(total: Floats, sums: Floats, features: Floats, weights: Floats, rows: Ints) -> None:
    for k in range(len(rows)):
        row = weights[rows[k]]
        add_into(total, row)
        for a in range(len(sums)):
            x = features[k, a]
            for i in range(len(row)):
                sums[a, i] += row[i] * x


@loop
def _add_scatter(out: Floats, mean: Floats, features: Floats, weights: Floats, rows: Ints) -> None:
    for k in range(len(rows)):
        row = weights[rows[k]]
        for a in range(len(mean)):
            for b in range(len(mean)):
                x, y = features[k, a], features[k, b]
                for i in range(len(row)):
                    out[a, b, i] += row[i] * (x - mean[a, i]) * (y - mean[b, i])
