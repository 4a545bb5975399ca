"""Fitting a model by Baum-Welch, from many seeded starts."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stream_hmm.errors import InputError
from stream_hmm.hmm.baum_welch import Prior, Restart, run_block
from stream_hmm.hmm.corpus import fold
from stream_hmm.hmm.inference import log_likelihood
from stream_hmm.hmm.lanes import LANES
from stream_hmm.hmm.model import HMM
from stream_hmm.hmm.observations import Observations, encode, offsets_of


@dataclass(frozen=True)
class Fit:
    model: HMM
    log_likelihood: float
    n_observations: float
    best: Restart
    restarts: tuple[Restart, ...]

    @property
    def converged(self) -> bool:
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
    from joblib import Parallel, delayed

    columns = encode(model, observations)
    offsets = offsets_of(lengths, len(columns[0]))
    w = np.ones(len(offsets) - 1) if weights is None else np.asarray(weights, dtype=float)
    corpus = fold(columns, offsets, w)
    seeds = [None if warm_start and r == 0 else (seed, r) for r in range(restarts)]
    tasks = (
        delayed(run_block)(
            model, corpus, seeds[r : r + LANES], prior or Prior(), iterations, tolerance
        )
        for r in range(0, restarts, LANES)
    )
    results = []
    for block in Parallel(jobs, prefer="threads", return_as="generator")(tasks):
        results += block
        if progress:
            progress(len(block))
    usable = [r for r in results if r.model is not None]
    if not usable:
        raise InputError("the model's fixed zeros rule out some of the data")
    best = max(usable, key=lambda r: r.history[-1])
    total = float(log_likelihood(best.model, observations, lengths)[w > 0] @ w[w > 0])
    return Fit(best.model, total, float(corpus.counts.sum()), best, tuple(results))
