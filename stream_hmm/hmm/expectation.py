"""The E-step of Baum-Welch on a corpus, for one restart or for eight.

`chain` is the transition matrix with the start distribution as a last row, (states + 1, states,
restarts). Emissions are (rows, states, restarts), by the corpus' distinct observations.
"""

from typing import NamedTuple

import numpy as np

from stream_hmm.compiled import loop
from stream_hmm.hmm.corpus import Corpus
from stream_hmm.hmm.inference import expect
from stream_hmm.hmm.lanes import LANES
from stream_hmm.hmm.rows import add_into, aligned
from stream_hmm.hmm.sweep import CHUNK, rescale, sweep
from stream_hmm.hmm.types import Floats, Ints


class Counts(NamedTuple):
    """Expected counts in the shapes of the chain and the emissions, and the log-likelihoods."""

    chain: Floats
    occupancy: Floats
    log_likelihood: Floats


class Expectation:
    """The arrays that each iteration uses again. Fill `log_emission`, then call `count`."""

    def __init__(self, corpus: Corpus, n_states: int, restarts: int) -> None:
        self.corpus = corpus
        self.log_emission = aligned(len(corpus.counts), n_states, restarts)
        self.occupancy = aligned(*self.log_emission.shape)
        self.trellis = aligned(np.diff(corpus.offsets).max(), n_states + 1, restarts)

    def count(self, chain: Floats, backward: bool) -> Counts:
        """Without `backward`, only the log-likelihoods are wanted."""
        self.occupancy.fill(0)
        if chain.shape[-1] == 1:
            return self._count_alone(chain[..., 0])
        corpus, n = self.corpus, chain.shape[1]
        counts = Counts(aligned(*chain.shape), self.occupancy, np.zeros(LANES))
        forth, reverse = aligned(*chain.shape), aligned(n, n, LANES)
        forth[:], reverse[:] = chain, chain[:n].swapaxes(0, 1)
        rescale(self.log_emission, corpus.counts, counts.log_likelihood)
        data = self.log_emission, corpus.index, corpus.offsets, corpus.weights
        sweep(forth, reverse, *data, backward, self.trellis, aligned(CHUNK + 1, n, LANES), *counts)
        with np.errstate(invalid="ignore"):
            counts.chain[:n] *= chain[:n]
        return counts

    def _count_alone(self, chain: Floats) -> Counts:
        corpus, logs = self.corpus, self.log_emission[..., 0]
        found = expect(chain[-1], chain[:-1], logs, corpus.index, corpus.offsets, corpus.weights)
        weights = np.repeat(corpus.weights, np.diff(corpus.offsets))
        _gather(self.occupancy[..., 0], corpus.index, found.posterior * weights[:, None])
        moves = np.vstack([found.transitions, found.starts])[..., None]
        total = (corpus.weights * found.log_likelihood).sum(keepdims=True)
        return Counts(moves, self.occupancy, total)


@loop
def _gather(occupancy: Floats, index: Ints, posterior: Floats) -> None:
    for t in range(len(index)):
        add_into(occupancy[index[t]], posterior[t])
