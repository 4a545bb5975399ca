"""Baum-Welch for a block of up to eight restarts, which share each pass over the data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from stream_hmm.hmm.channel_fit import ChannelFit, side_by_side
from stream_hmm.hmm.corpus import Corpus
from stream_hmm.hmm.expectation import Counts, Expectation
from stream_hmm.hmm.lanes import LANES
from stream_hmm.hmm.model import HMM
from stream_hmm.hmm.prior import Prior, chain_of, log_prior, normalise, random_shares
from stream_hmm.hmm.terms import Term
from stream_hmm.hmm.types import Floats

Seed = tuple[int, int] | None  # None starts from the given model.


@dataclass(frozen=True)
class Restart:
    """How one restart ended, and its objective at the start and after each iteration.

    The objective is the log-likelihood plus the prior's part. A degenerate restart has no model.
    """

    status: Literal["converged", "capped", "degenerate"]
    history: tuple[float, ...] = field(repr=False)
    model: HMM | None = field(repr=False)


class Trainer:
    """What all restarts share. `run` changes nothing in it, so threads can share it too."""

    def __init__(self, model: HMM, corpus: Corpus, prior: Prior) -> None:
        self.model, self.corpus, self.pseudo = model, corpus, prior.for_chain(model)
        self.fits = [
            ChannelFit(
                channel, column, corpus.counts, prior.for_channel(model, name), prior.density
            )
            for (name, channel), column in zip(model.channels.items(), corpus.columns, strict=True)
        ]

    def run(self, seeds: Sequence[Seed], iterations: int, tolerance: float) -> list[Restart]:
        """Fit from each seed, until its gain per observation is under `tolerance`."""
        block = _Block(self, seeds)
        least_gain = tolerance * self.corpus.counts.sum()
        histories: dict[int, list[float]] = {r: [] for r in range(len(seeds))}
        ended: dict[int, Restart] = {}
        for iteration in range(iterations + 1):
            counts, objective = block.expect(backward=iteration < iterations)
            for r, history in list(histories.items()):
                if not math.isfinite(objective[r]):
                    ended[r] = Restart("degenerate", tuple(histories.pop(r)), None)
                    continue
                history.append(float(objective[r]))
                if iteration > 0 and abs(history[-1] - history[-2]) < least_gain:
                    ended[r] = Restart("converged", tuple(histories.pop(r)), block.model(r))
                elif iteration == iterations:
                    ended[r] = Restart("capped", tuple(histories.pop(r)), block.model(r))
            if not histories:
                break
            block.maximise(counts)
        return [ended[r] for r in range(len(seeds))]

    def start_from(self, seed: Seed) -> tuple[Floats, list[list[Term]]]:
        if seed is None:
            return chain_of(self.model), [fit.given for fit in self.fits]
        rng = np.random.default_rng(seed)
        return random_shares(rng, chain_of(self.model), axis=1), [f.draw(rng) for f in self.fits]


class _Block:
    """The parameters of one restart, or of eight; lanes left over repeat the last."""

    def __init__(self, trainer: Trainer, seeds: Sequence[Seed]) -> None:
        self.trainer, self.width = trainer, 1 if len(seeds) == 1 else LANES
        starts = [trainer.start_from(seed) for seed in seeds]
        chains, terms = zip(*starts, *starts[-1:] * (self.width - len(seeds)), strict=True)
        self.chain = np.stack(chains, axis=-1)
        self.terms = [side_by_side(each) for each in zip(*terms, strict=True)]
        self.shares: list[list[Floats] | None] = []
        self.expectation = Expectation(trainer.corpus, trainer.model.n_states, self.width)

    def expect(self, backward: bool) -> tuple[Counts, Floats]:
        """The expected counts and each restart's objective."""
        trainer = self.trainer
        flat = self.expectation.log_emission.reshape(len(trainer.corpus.counts), -1)
        flat.fill(0)
        pairs = list(zip(trainer.fits, self.terms, strict=True))
        self.shares = [fit.assignment.add_to(flat, terms) for fit, terms in pairs]
        counts = self.expectation.count(self.chain, backward)
        prior = log_prior(trainer.pseudo, self.chain) + sum(f.log_prior(t) for f, t in pairs)
        broken = ~(np.isfinite(counts.chain).all(axis=(0, 1)) & np.isfinite(counts.log_likelihood))
        if broken.any():
            counts.chain[..., broken] = counts.occupancy[..., broken] = 0
        return counts, np.where(broken, np.nan, counts.log_likelihood + prior)

    def maximise(self, counts: Counts) -> None:
        self.chain = normalise(counts.chain + self.trainer.pseudo[..., None], self.chain, axis=1)
        occupancy = counts.occupancy.reshape(len(counts.occupancy), -1)
        self.terms = [
            fit.maximise(terms, occupancy, shares)
            for fit, terms, shares in zip(self.trainer.fits, self.terms, self.shares, strict=True)
        ]

    def model(self, restart: int) -> HMM:
        given, chain = self.trainer.model, self.chain[..., restart]
        places = np.arange(given.n_states) * self.width + restart
        channels = {
            name: fit.document(terms, places)
            for name, fit, terms in zip(given.channels, self.trainer.fits, self.terms, strict=True)
        }
        return given.replace(start=chain[-1], transition=chain[:-1], channels=channels)
