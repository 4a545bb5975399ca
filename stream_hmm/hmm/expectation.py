"""The E-step of Baum-Welch, for eight restarts at once: one in each lane of every array.

`chain` is the transition matrix with the start distribution as a last row, (states + 1, states,
restarts). `log_emission` is (rows, states, restarts), by the corpus' distinct observations.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_hmm.hmm.corpus import Corpus
from stream_hmm.hmm.inference import expect
from stream_hmm.hmm.jit import loop, step
from stream_hmm.hmm.lanes import (
    LANES,
    any_between,
    exp,
    if_greater,
    lane,
    load,
    multiply_add,
    spread,
    store,
)
from stream_hmm.hmm.likelihoods import Scaled
from stream_hmm.hmm.rows import add_into
from stream_hmm.hmm.types import Floats, Ints

# In lanes a possible state is never less likely than this, so it cannot underflow and be lost.
LEAST = 1e-140
LOG_LEAST = math.log(LEAST)


class Counts(NamedTuple):
    """Expected counts in the shapes of `chain` and `log_emission`, and the log-likelihoods."""

    chain: Floats
    occupancy: Floats
    log_likelihood: Floats


def count(corpus: Corpus, chain: Floats, log_emission: Floats, backward: bool) -> Counts:
    """The E-step for one restart or for eight. It overwrites `log_emission`.

    Without `backward`, only the log-likelihoods are wanted.
    """
    if chain.shape[-1] == 1:
        return _count_alone(corpus, chain[..., 0], log_emission[..., 0])
    counts = Counts(np.zeros_like(chain), np.zeros(log_emission.shape), np.zeros(LANES))
    n, longest = chain.shape[1], np.diff(corpus.offsets).max()
    trellis, scratch = np.empty((longest, n + 1, LANES)), np.empty((2, n, LANES))
    _rescale(log_emission, corpus.counts, counts.log_likelihood)
    sequences = corpus.index, corpus.offsets, corpus.weights
    _sweep(chain, log_emission, *sequences, backward, trellis, scratch, *counts)
    counts.chain[:n] *= chain[:n]
    return counts


def _count_alone(corpus: Corpus, chain: Floats, log_emission: Floats) -> Counts:
    likelihoods = Scaled.from_logs(log_emission, corpus.index)
    found = expect(chain[-1], chain[:-1], likelihoods, corpus.offsets, corpus.weights)
    posterior, occupancy = found.posterior, np.zeros_like(log_emission)
    posterior *= np.repeat(corpus.weights, np.diff(corpus.offsets))[:, None]
    _gather(occupancy, corpus.index, posterior)
    total = (corpus.weights * found.log_likelihood).sum(keepdims=True)
    return Counts(
        np.vstack([found.transitions, found.starts])[..., None], occupancy[..., None], total
    )


@loop
def _gather(occupancy: Floats, index: Ints, posterior: Floats) -> None:
    for t in range(len(index)):
        add_into(occupancy[index[t]], posterior[t])


@loop
def _rescale(rows: Floats, counts: Floats, total: Floats) -> None:
    """Exponentiate each row relative to its best state, and add what was taken out to `total`."""
    least = spread(LOG_LEAST)
    for k in range(len(rows)):
        peak = spread(-1e308)
        for i in range(rows.shape[1]):
            peak = if_greater(load(rows, (k, i, 0)), peak, load(rows, (k, i, 0)), peak)
        store(total, 0, multiply_add(spread(counts[k]), peak, load(total, 0)))
        for i in range(rows.shape[1]):
            below = load(rows, (k, i, 0)) - peak
            scaled = exp(if_greater(least, below, least, below))
            store(rows, (k, i, 0), if_greater(below, spread(-math.inf), scaled, spread(0.0)))


@loop
def _sweep(
    chain: Floats,
    likelihood: Floats,
    index: Ints,
    offsets: Ints,
    weights: Floats,
    backward: bool,
    trellis: Floats,
    scratch: Floats,
    moves: Floats,
    occupancy: Floats,
    total: Floats,
) -> None:
    for s in range(len(weights)):
        steps = index[offsets[s] : offsets[s + 1]]
        _forward(chain, likelihood, steps, weights[s], trellis, total)
        if backward:
            _backward(chain, likelihood, steps, weights[s], trellis, scratch, moves, occupancy)


@step
def _forward(
    chain: Floats, likelihood: Floats, steps: Ints, weight: float, trellis: Floats, total: Floats
) -> None:
    """Fill `trellis[t]` with the beliefs and, as a last row, the factor that normalised them."""
    n, zero, least = chain.shape[1], spread(0.0), spread(LEAST)
    product = spread(1.0)
    for t in range(len(steps)):
        evidence = zero
        for j in range(n):
            prior = load(chain, (n, j, 0)) if t == 0 else zero
            for i in range(n if t else 0):
                prior = multiply_add(load(trellis, (t - 1, i, 0)), load(chain, (i, j, 0)), prior)
            joint = prior * load(likelihood, (steps[t], j, 0))
            store(trellis, (t, j, 0), joint)
            evidence = evidence + joint
        scale = spread(1.0) / evidence
        store(trellis, (t, n, 0), scale)
        for j in range(n):
            p = load(trellis, (t, j, 0)) * scale
            store(trellis, (t, j, 0), if_greater(p, least, p, if_greater(p, zero, least, zero)))
        # Logarithms are slow, so evidence is multiplied up until it nears underflow.
        longer, last = product * evidence, t == len(steps) - 1
        if last or any_between(spread(-1.0), longer, least):
            for r in range(LANES):
                if lane(longer, r) < LEAST:
                    total[r] += weight * (math.log(lane(product, r)) + math.log(lane(evidence, r)))
                elif last:
                    total[r] += weight * math.log(lane(longer, r))
        product = if_greater(least, longer, spread(1.0), longer)


@step
def _backward(
    chain: Floats,
    likelihood: Floats,
    steps: Ints,
    weight: float,
    trellis: Floats,
    scratch: Floats,
    moves: Floats,
    occupancy: Floats,
) -> None:
    """Add to the counts; `moves` still lacks its factor, the transition probability."""
    n, zero, last = chain.shape[1], spread(0.0), len(steps) - 1
    for t in range(last, -1, -1):
        here, after, scale = t & 1, ~t & 1, load(trellis, (t, n, 0))
        for i in range(n):
            belief, future = load(trellis, (t, i, 0)), spread(weight) if t == last else zero
            for j in range(0 if t == last else n):
                onward = load(scratch, (after, j, 0))
                future = multiply_add(load(chain, (i, j, 0)), onward, future)
                store(moves, (i, j, 0), multiply_add(belief, onward, load(moves, (i, j, 0))))
            # An unreachable state's future could overflow.
            future = if_greater(belief, zero, future, zero)
            store(scratch, (here, i, 0), future * (load(likelihood, (steps[t], i, 0)) * scale))
            seen = steps[t], i, 0
            store(occupancy, seen, multiply_add(belief, future, load(occupancy, seen)))
            if t == 0:
                store(moves, (n, i, 0), multiply_add(belief, future, load(moves, (n, i, 0))))
