"""Baum-Welch for a block of up to eight restarts, which share each pass over the data.

Parameters have the restarts on their last axis. A term's one axis is states times restarts.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from stream_hmm.hmm.densities import GaussianMixture
from stream_hmm.hmm.estimation import Estimator
from stream_hmm.hmm.expectation import expect, rescale
from stream_hmm.hmm.lanes import LANES
from stream_hmm.hmm.likelihoods import Assignment, add_term
from stream_hmm.hmm.model import HMM, Channel
from stream_hmm.hmm.types import Floats, log

Status = Literal["converged", "capped", "degenerate"]


@dataclass(frozen=True)
class Prior:
    """Pseudo-counts, added to the expected counts of everything that is not fixed at zero."""

    start: ArrayLike = 0.01
    transition: ArrayLike = 0.01
    emission: ArrayLike | Mapping[str, ArrayLike] = 0.01
    density: float = 0.0


@dataclass(frozen=True)
class Restart:
    """How one restart ended, and its objective at the start and after each iteration."""

    status: Status
    history: tuple[float, ...] = field(repr=False)
    model: HMM | None = field(repr=False)


def _normalise(counts: Floats, previous: Floats, axis: int) -> Floats:
    totals = counts.sum(axis=axis, keepdims=True)
    shares = np.divide(counts, totals, out=previous.copy(), where=totals > 0)
    return np.where(previous > 0, np.maximum(shares, 1e-100), 0.0)


def _log_prior(pseudo: Floats, p: Floats) -> Floats:
    return (pseudo * log(np.where(p > 0, p, 1.0))).reshape(-1, p.shape[-1]).sum(axis=0)


class _ChannelFit:
    def __init__(self, name, channel, column, corpus, prior):
        self.channel, self.terms = channel, channel.terms()
        self.assignment = Assignment(self.terms, column)
        self.estimators = [
            Estimator(term, column.values[rows]) if term.family else None
            for term, rows in zip(self.terms, self.assignment.rows, strict=True)
        ]
        given = (
            prior.emission.get(name, Prior.emission)
            if isinstance(prior.emission, Mapping)
            else prior.emission
        )
        table = np.broadcast_to(np.asarray(given, float), np.shape(channel.weights))
        self.pseudo = np.array([table[:, t.symbol] * (t.weight > 0) for t in self.terms])[..., None]
        self.counts, self.density_prior = corpus.counts, prior.density

    def pooled(self, m):
        rows, est = self.assignment.rows[m], self.estimators[m]
        share = np.zeros(len(rows))
        share[est.present] = self.counts[rows[est.present]]
        return self.density_prior * share / max(share.sum(), 1e-300)

    def draw(self, rng):
        n = len(self.terms[0].weight)
        weights = np.array([t.weight > 0 for t in self.terms]) * rng.exponential(
            size=(len(self.terms), n)
        )
        out = []
        for term, w, rows, est in zip(
            self.terms, weights / weights.sum(0), self.assignment.rows, self.estimators
        ):
            parameters = term.parameters
            if est is not None and len(est.rows):
                x = est.features / np.maximum(est.features.std(0), 1e-300)
                ranks = x.argsort(0).argsort(0) / len(x)
                centres = ranks[rng.integers(len(x), size=n)]
                near = np.ones((len(rows), n))
                near[est.rows] = np.exp(-8 * ((ranks[:, None] - centres) ** 2).sum(-1))
                parameters = est.estimate(
                    near * self.counts[rows, None], np.arange(len(rows)), parameters
                )
            out.append(replace(term, weight=w, parameters=parameters))
        return out

    def log_prior(self, terms, restarts):
        weights = np.array([t.weight for t in terms]).reshape(len(terms), -1, restarts)
        total = _log_prior(self.pseudo, weights)
        if self.density_prior:
            for m, (term, rows) in enumerate(zip(terms, self.assignment.rows)):
                if term.family:
                    part = np.zeros((len(rows), len(term.weight)))
                    add_term(
                        part,
                        np.arange(len(rows)),
                        replace(term, weight=np.ones_like(term.weight)),
                        self.assignment.values,
                        rows,
                    )
                    total += (self.pooled(m)[:, None] * part).reshape(-1, restarts).sum(0)
        return total

    def maximise(self, terms, occupancy, shares, restarts):
        counts, fitted = [], []
        for m, (term, rows, est) in enumerate(zip(terms, self.assignment.rows, self.estimators)):
            w = occupancy[rows] if shares is None else occupancy[rows] * shares[m]
            counts.append(w.sum(0))
            if est is not None and self.density_prior:
                w = w + self.pooled(m)[:, None]
            fitted.append(est.estimate(w, np.arange(len(rows)), term.parameters) if est else {})
        shape = (len(terms), -1, restarts)
        weights = _normalise(
            np.reshape(counts, shape) + self.pseudo, np.reshape([t.weight for t in terms], shape), 0
        )
        return [
            replace(t, weight=w.ravel(), parameters=p) for t, w, p in zip(terms, weights, fitted)
        ]

    def document(self, terms, places):
        weights, densities = [], {}
        for code, symbol in enumerate(self.channel.symbols):
            own = [t for t in terms if t.symbol == code]
            weights.append(sum(t.weight for t in own)[places])
            if symbol in self.channel.densities:
                old = self.channel.densities[symbol]
                if isinstance(old[0], GaussianMixture):
                    densities[symbol] = [
                        GaussianMixture(
                            weights=[t.weight[p] / w for t in own],
                            components=[t.density(p) for t in own],
                        )
                        if w > 0
                        else o
                        for p, w, o in zip(places, weights[-1], old)
                    ]
                else:
                    densities[symbol] = [own[0].density(p) for p in places]
        return Channel(
            symbols=self.channel.symbols, weights=np.array(weights).T, densities=densities
        )


def _join(terms):
    def lanes(arrays):
        return np.stack(arrays, axis=1).reshape(-1, *arrays[0].shape[1:])

    return replace(
        terms[0],
        weight=lanes([t.weight for t in terms]),
        parameters={k: lanes([t.parameters[k] for t in terms]) for k in terms[0].parameters},
    )


def run_block(model, corpus, seeds, prior, iterations, tolerance):
    n, count = model.n_states, len(seeds)
    fits = [
        _ChannelFit(name, ch, col, corpus, prior)
        for (name, ch), col in zip(model.channels.items(), corpus.columns)
    ]
    chain0 = np.array([*model.transition, model.start])
    pseudo = np.vstack(
        [np.broadcast_to(prior.transition, (n, n)), np.broadcast_to(prior.start, (n,))]
    )[..., None] * (chain0[..., None] > 0)
    chains, drawn = [], []
    for seed in seeds:
        if seed is None:
            chains.append(chain0)
            drawn.append([f.terms for f in fits])
        else:
            rng = np.random.default_rng(seed)
            c = (chain0 > 0) * rng.exponential(size=chain0.shape)
            chains.append(c / c.sum(1, keepdims=True))
            drawn.append([f.draw(rng) for f in fits])
    chain = np.stack(chains + [chain0] * (LANES - count), axis=-1)
    terms = [[_join(ts) for ts in zip(*per)] for per in zip(*drawn)]
    rows = len(corpus.counts)
    likelihood = np.ones((rows, n, LANES))
    predicted, filtered = np.empty((2, np.diff(corpus.offsets).max(), n, LANES))
    histories, results = [[] for _ in seeds], [None] * count
    for iteration in range(iterations + 1):
        log_emission = np.zeros((rows, n * count))
        shares = [f.assignment.add_to(log_emission, t) for f, t in zip(fits, terms)]
        total, moves, occupancy = np.zeros(LANES), np.zeros_like(chain), np.zeros_like(likelihood)
        rescale(log_emission.reshape(rows, n, count), likelihood, corpus.counts, total)
        expect(
            chain[n],
            chain[:n],
            likelihood,
            corpus.index,
            corpus.offsets,
            corpus.weights,
            predicted,
            filtered,
            total,
            moves[n],
            moves[:n],
            occupancy,
        )
        moves[:n] *= chain[:n]
        objective = (total + _log_prior(pseudo, chain))[:count] + sum(
            f.log_prior(t, count) for f, t in zip(fits, terms)
        )
        for r in range(count):
            if results[r] is not None:
                continue
            h = histories[r]
            if not np.isfinite(objective[r]):
                results[r] = Restart("degenerate", tuple(h), None)
                continue
            h.append(float(objective[r]))
            converged = len(h) > 1 and abs(h[-1] - h[-2]) < tolerance * corpus.counts.sum()
            if converged or iteration == iterations:
                places = np.arange(n) * count + r
                channels = {
                    name: f.document(t, places) for name, f, t in zip(model.channels, fits, terms)
                }
                results[r] = Restart(
                    "converged" if converged else "capped",
                    tuple(h),
                    model.replace(
                        start=chain[n, :, r], transition=chain[:n, :, r], channels=channels
                    ),
                )
        if all(results):
            break
        chain = _normalise(np.nan_to_num(moves) + pseudo, chain, 1)
        occ = np.nan_to_num(occupancy[..., :count]).reshape(rows, -1)
        terms = [f.maximise(t, occ, s, count) for f, t, s in zip(fits, terms, shares)]
    return results
