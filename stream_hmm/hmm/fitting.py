"""Fitting a model by Baum-Welch, from many seeded starts."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from stream_hmm.errors import InputError
from stream_hmm.hmm.baum_welch import Restart, Seed, Trainer
from stream_hmm.hmm.corpus import Corpus, fold
from stream_hmm.hmm.inference import forward, refuse_impossible
from stream_hmm.hmm.lanes import LANES
from stream_hmm.hmm.likelihoods import scaled_likelihoods
from stream_hmm.hmm.model import HMM
from stream_hmm.hmm.naming import keep_names
from stream_hmm.hmm.observations import Observations, encode, offsets_of, weights_of
from stream_hmm.hmm.passes import forward_pass
from stream_hmm.hmm.prior import Prior


@dataclass(frozen=True)
class Fit:
    """The best model, its weighted log-likelihood without the prior, and how each restart went."""

    model: HMM = field(repr=False)
    log_likelihood: float
    n_observations: float
    best: Restart
    restarts: tuple[Restart, ...] = field(repr=False)

    @property
    def converged(self) -> bool:
        """False if the best restart stopped at the cap on iterations."""
        return self.best.status == "converged"

    @property
    def history(self) -> tuple[float, ...]:
        return self.best.history

    @property
    def n_degenerate(self) -> int:
        return sum(restart.status == "degenerate" for restart in self.restarts)

    @property
    def aic(self) -> float:
        return 2 * self.model.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(self.n_observations) * self.model.n_parameters - 2 * self.log_likelihood


def fit(
    model: HMM,
    observations: Observations,
    lengths: ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
    prior: Prior | None = None,
    restarts: int = 8,
    warm_start: bool = False,
    iterations: int = 100,
    tolerance: float = 1e-5,
    seed: int = 0,
    jobs: int = 1,
    progress: Callable[[int], object] | None = None,
) -> Fit:
    """The best model with the states, zeros and density families of `model`.

    Restarts begin at random; with `warm_start`, the first begins at `model` itself. One converges
    when an iteration gains less than `tolerance` per observation. `weights` weigh the sequences.
    `progress` is called with the number of restarts that have just finished. `jobs` goes to
    joblib, and does not change the result.
    """
    if restarts < 1 or iterations < 0 or seed < 0:
        raise InputError("restarts must be at least 1, and iterations and seed at least 0")
    columns, prior = encode(model, observations), prior or Prior()
    offsets = offsets_of(lengths, len(columns[0]))
    weights = weights_of(weights, offsets)
    if not (weights * np.diff(offsets)).any():
        raise InputError("there are no observations to fit")
    corpus = fold(columns, offsets, weights)
    run = partial(Trainer(model, corpus, prior).run, iterations=iterations, tolerance=tolerance)
    seeds = [None if warm_start and r == 0 else (seed, r) for r in range(restarts)]
    results: list[Restart] = []
    for block in _in_blocks(run, seeds, jobs):
        results += block
        if progress:
            progress(len(block))
    best = max(results, key=lambda r: -math.inf if r.model is None else r.history[-1])
    if best.model is None:
        running = forward(model, observations, lengths).log_likelihood
        refuse_impossible(np.where(np.repeat(weights, np.diff(offsets)) > 0, running, 0.0))
        raise InputError("every restart degenerated: the data is too unlikely under this model")
    stayed = warm_start and best is results[0]
    fitted = best.model if stayed else keep_names(best.model, model, corpus, prior)
    return Fit(fitted, _score(fitted, corpus), float(corpus.counts.sum()), best, tuple(results))


def _in_blocks(
    run: Callable[[Sequence[Seed]], list[Restart]], seeds: Sequence[Seed], jobs: int
) -> Iterable[list[Restart]]:
    from joblib import Parallel, delayed

    tasks = (delayed(run)(seeds[r : r + LANES]) for r in range(0, len(seeds), LANES))
    blocks: Iterable[list[Restart]] = Parallel(jobs, prefer="threads", return_as="generator")(tasks)
    return blocks


def _score(model: HMM, corpus: Corpus) -> float:
    start, transition, *_ = model.padded_arrays()
    likelihoods = scaled_likelihoods(model, corpus.columns).at(corpus.index)
    totals = forward_pass(start, transition, likelihoods, corpus.offsets)
    return float((corpus.weights * totals).sum())
