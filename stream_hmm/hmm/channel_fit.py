"""One channel's part in Baum-Welch: its random starts, its M-step and its fitted document.

The terms hold several restarts: their one axis is states times restarts, with restarts adjacent.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stream_hmm.hmm.densities import Density, GaussianMixture
from stream_hmm.hmm.estimation import Estimator, sum_rows
from stream_hmm.hmm.likelihoods import Assignment
from stream_hmm.hmm.model import Channel
from stream_hmm.hmm.observations import Column
from stream_hmm.hmm.prior import log_prior, normalise, random_shares
from stream_hmm.hmm.terms import Parameters, Term
from stream_hmm.hmm.types import Floats, Ints


class ChannelFit:
    """What stays fixed while a channel is fitted to a column of distinct observations."""

    def __init__(
        self, channel: Channel, column: Column, counts: Floats, pseudo: Floats, density_prior: float
    ) -> None:
        self.channel, self.given = channel, channel.terms()
        self.assignment = Assignment(self.given, column)
        self.estimators = [
            Estimator(term, column.values[rows], counts[rows]) if term.family else None
            for term, rows in zip(self.given, self.assignment.rows, strict=True)
        ]
        allowed = np.array([term.weight > 0 for term in self.given])
        symbols = np.array([term.symbol for term in self.given])
        siblings = (symbols[:, None] == symbols) @ allowed.astype(float)
        self.pseudo = pseudo.T[symbols] * allowed / np.maximum(siblings, 1)
        self.density_prior = density_prior

    def draw(self, rng: np.random.Generator) -> list[Term]:
        """The terms of one random start."""
        weights = random_shares(rng, np.array([term.weight for term in self.given]), axis=0)
        drawn = [replace(t, weight=w) for t, w in zip(self.given, weights, strict=True)]
        for symbol in {term.symbol: None for term in drawn if term.family}:
            own = [m for m, term in enumerate(drawn) if term.symbol == symbol]
            for m, centres in zip(own, _spread_out(rng, weights[own]), strict=True):
                if estimator := self.estimators[m]:
                    parameters = estimator.draw(rng, drawn[m].parameters, centres)
                    drawn[m] = replace(drawn[m], parameters=parameters)
        return drawn

    def log_prior(self, terms: Sequence[Term]) -> Floats:
        """The prior's part of each restart's objective."""
        weights = self._by_restart([term.weight for term in terms])
        total = log_prior(self.pseudo, weights)
        for term, rows, estimator in zip(terms, self.assignment.rows, self.estimators, strict=True):
            if estimator and self.density_prior:
                bare = replace(term, weight=np.ones_like(term.weight))
                typical = np.einsum("k,ki", estimator.pooled, self.assignment.log_term(bare, rows))
                total += self.density_prior * self._by_restart([typical]).sum(axis=(0, 1))
        return total

    def maximise(
        self, terms: Sequence[Term], occupancy: Floats, shares: list[Floats] | None
    ) -> list[Term]:
        """The M-step, from the expected count of each distinct observation in each state."""
        counts: list[Floats] = []
        fitted: list[Parameters] = []
        for m, (rows, estimator) in enumerate(
            zip(self.assignment.rows, self.estimators, strict=True)
        ):
            weights = occupancy
            if shares is not None:
                weights, rows = occupancy[rows] * shares[m], np.arange(len(rows))
            counts.append(sum_rows(weights, rows) if len(terms) > 1 else terms[m].weight)
            if estimator and self.density_prior:
                weights = weights[rows] + self.density_prior * estimator.pooled[:, None]
                rows = np.arange(len(rows))
            fitted.append(
                estimator.estimate(weights, rows, terms[m].parameters) if estimator else {}
            )
        previous = self._by_restart([term.weight for term in terms])
        weights = normalise(self._by_restart(counts) + self.pseudo[..., None], previous, axis=0)
        return [
            Term(term.symbol, weight.ravel(), term.family, parameters)
            for term, weight, parameters in zip(terms, weights, fitted, strict=True)
        ]

    def document(self, terms: Sequence[Term], places: Ints) -> Channel:
        """The channel whose states are at these places in the terms."""
        weights = np.zeros(np.shape(self.channel.weights))
        for term in terms:
            weights[:, term.symbol] += term.weight[places]
        densities = {}
        for symbol, before in self.channel.densities.items():
            own = [term for term in terms if self.channel.symbols[term.symbol] == symbol]
            densities[symbol] = [_density(own, *pair) for pair in zip(places, before, strict=True)]
        return Channel(symbols=self.channel.symbols, weights=weights, densities=densities)

    def _by_restart(self, rows: Sequence[Floats]) -> Floats:
        return np.reshape(rows, (len(rows), len(self.channel.weights), -1))


def side_by_side(restarts: Sequence[Sequence[Term]]) -> list[Term]:
    """The terms of several restarts as one list."""

    def join(arrays: list[Floats]) -> Floats:
        return np.stack(arrays, axis=1).reshape(-1, *arrays[0].shape[1:])

    return [
        replace(
            each[0],
            weight=join([term.weight for term in each]),
            parameters={k: join([term.parameters[k] for term in each]) for k in each[0].parameters},
        )
        for each in zip(*restarts, strict=True)
    ]


def _spread_out(rng: np.random.Generator, weights: Floats) -> Floats:
    """A random quantile for each weight, with those that are not zero in different strata."""
    used = weights > 0
    centres = rng.random(weights.shape)
    centres[used] = (centres[used] + rng.permutation(used.sum())) / max(used.sum(), 1)
    return centres


def _density(terms: Sequence[Term], place: int, before: Density) -> Density:
    if not isinstance(before, GaussianMixture):
        return terms[0].density(place)
    weights = np.array([term.weight[place] for term in terms])
    if not weights.any():
        return before
    components = [term.density(place) for term in terms]
    return GaussianMixture(weights=weights / weights.sum(), components=components)
