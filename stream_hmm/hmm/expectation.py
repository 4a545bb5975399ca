"""The E-step of Baum-Welch, for eight restarts at once: one in each lane of every array."""

import math

import numpy as np

from stream_hmm.compiled import compiled
from stream_hmm.hmm.lanes import LANES, if_greater, lane, load, multiply_add, spread, store
from stream_hmm.hmm.types import Floats, Ints

# In training, a possible state is never less likely than this, so it cannot underflow and be lost.
LEAST = 1e-140
LOG_LEAST = math.log(LEAST)


@compiled
def rescale(log_emission: Floats, likelihood: Floats, counts: Floats, total: Floats) -> None:
    """Exponentiate (rows, states, restarts) into (rows, states, LANES), each row relative to its
    best state, and add the logarithms that were taken out, `counts[row]` times, to `total`."""
    rows, n, restarts = log_emission.shape
    for k in range(rows):
        for r in range(restarts):
            peak = -1e308
            for i in range(n):
                peak = max(peak, log_emission[k, i, r])
            total[r] += counts[k] * peak
            for i in range(n):
                below = log_emission[k, i, r] - peak
                likelihood[k, i, r] = math.exp(max(below, LOG_LEAST)) if below > -np.inf else 0.0


@compiled
def forward_lanes(
    start: Floats,
    transition: Floats,
    likelihood: Floats,
    index: Ints,
    predicted: Floats,
    filtered: Floats,
    weight: float,
    total: Floats,
) -> None:
    n, zero, least = len(start), spread(0.0), spread(LEAST)
    row = n * LANES
    product = spread(1.0)
    for t in range(len(index)):
        here, evidence = t * row, zero
        for j in range(0, row, LANES):
            prior = load(start, j)
            if t > 0:
                prior = zero
                for i in range(0, row, LANES):
                    prior = multiply_add(
                        load(filtered, here - row + i), load(transition, i * n + j), prior
                    )
            joint = prior * load(likelihood, index[t] * row + j)
            store(predicted, here + j, prior)
            store(filtered, here + j, joint)
            evidence = evidence + joint
        scale = spread(1.0) / evidence
        for j in range(0, row, LANES):
            p = load(filtered, here + j) * scale
            store(filtered, here + j, if_greater(p, least, p, if_greater(p, zero, least, zero)))
        for r in range(LANES):
            total[r] += weight * math.log(lane(evidence, r))


@compiled
def backward_lanes(
    transition: Floats,
    index: Ints,
    predicted: Floats,
    filtered: Floats,
    weight: float,
    starts: Floats,
    moves: Floats,
    occupancy: Floats,
) -> None:
    n, zero = len(transition), spread(0.0)
    row = n * LANES
    for t in range(len(index) - 1, -1, -1):
        here = t * row
        for i in range(0, row, LANES):
            belief, future = load(filtered, here + i), spread(weight)
            if t < len(index) - 1:
                future = zero
                for j in range(0, row, LANES):
                    ratio = load(predicted, here + row + j)
                    future = multiply_add(load(transition, i * n + j), ratio, future)
                    store(moves, i * n + j, multiply_add(belief, ratio, load(moves, i * n + j)))
            smoothed, prior = belief * future, load(predicted, here + i)
            store(predicted, here + i, if_greater(prior, spread(1e-290), smoothed / prior, zero))
            seen = index[t] * row + i
            store(occupancy, seen, load(occupancy, seen) + smoothed)
            if t == 0:
                store(starts, i, load(starts, i) + smoothed)


@compiled
def expect(
    start: Floats,
    transition: Floats,
    likelihood: Floats,
    index: Ints,
    offsets: Ints,
    weights: Floats,
    predicted: Floats,
    filtered: Floats,
    total: Floats,
    starts: Floats,
    moves: Floats,
    occupancy: Floats,
) -> None:
    for s in range(len(weights)):
        steps = index[offsets[s] : offsets[s + 1]]
        forward_lanes(start, transition, likelihood, steps, predicted, filtered, weights[s], total)
        backward_lanes(transition, steps, predicted, filtered, weights[s], starts, moves, occupancy)
