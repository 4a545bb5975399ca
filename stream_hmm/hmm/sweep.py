"""Forward-backward for eight restarts at once: the last axis of each array has one in each lane.

`chain` is the transition matrix with the start distribution as a last row. `likelihood` is (rows,
states, LANES), and each step names its row.
"""

import math

from stream_hmm.compiled import loop, step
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
from stream_hmm.hmm.types import Floats, Ints

# In lanes a possible state is never less likely than this, so it cannot underflow and be lost.
LEAST = 1e-140
LOG_LEAST = math.log(LEAST)
CHUNK = 16  # Transitions are counted for this many steps at a time, in registers.


@loop
def rescale(rows: Floats, counts: Floats, total: Floats) -> None:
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


@step
def _mix(out: Floats, weights: Floats, matrix: Floats, add: bool) -> None:
    """Set `out[j]` to the sum of `weights[k] * matrix[k, j]`, or add that. Four j share a load."""
    n, zero = matrix.shape[1], spread(0.0)
    for j in range(0, n & -4, 4):
        a = b = c = d = zero
        if add:
            a, b = load(out, (j, 0)), load(out, (j + 1, 0))
            c, d = load(out, (j + 2, 0)), load(out, (j + 3, 0))
        for k in range(len(weights)):
            weight = load(weights, (k, 0))
            a = multiply_add(weight, load(matrix, (k, j, 0)), a)
            b = multiply_add(weight, load(matrix, (k, j, LANES)), b)
            c = multiply_add(weight, load(matrix, (k, j, 2 * LANES)), c)
            d = multiply_add(weight, load(matrix, (k, j, 3 * LANES)), d)
        store(out, (j, 0), a)
        store(out, (j + 1, 0), b)
        store(out, (j + 2, 0), c)
        store(out, (j + 3, 0), d)
    for j in range(n & -4, n):
        a = load(out, (j, 0)) if add else zero
        for k in range(len(weights)):
            a = multiply_add(load(weights, (k, 0)), load(matrix, (k, j, 0)), a)
        store(out, (j, 0), a)


@loop
def sweep(
    chain: Floats,
    reverse: Floats,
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
    """Add every sequence to `total` and, if `backward`, to the counts.

    `moves` is shaped like `chain`, and its transitions still lack their probability as a factor.
    """
    for s in range(len(weights)):
        steps = index[offsets[s] : offsets[s + 1]]
        _forward(chain, likelihood, steps, weights[s], trellis, total)
        if backward:
            _backward(reverse, likelihood, steps, weights[s], trellis, scratch, moves, occupancy)


@loop
def _forward(
    chain: Floats, likelihood: Floats, steps: Ints, weight: float, trellis: Floats, total: Floats
) -> None:
    """Fill `trellis[t]` with the beliefs and, as a last row, the factor that normalised them."""
    n, zero, least = chain.shape[1], spread(0.0), spread(LEAST)
    product = spread(1.0)
    for t in range(len(steps)):
        belief, emission, evidence = trellis[t], likelihood[steps[t]], zero
        if t > 0:
            _mix(belief, trellis[t - 1, :n], chain, False)
        prior = belief if t > 0 else chain[n]
        for j in range(n):
            joint = load(prior, (j, 0)) * load(emission, (j, 0))
            store(belief, (j, 0), joint)
            evidence = evidence + joint
        scale = spread(1.0) / evidence
        store(belief, (n, 0), scale)
        for j in range(n):
            p = load(belief, (j, 0)) * scale
            store(belief, (j, 0), if_greater(p, zero, if_greater(p, least, p, least), zero))
        # Logarithms are slow, so evidence is multiplied up until it nears underflow.
        longer, last = product * evidence, t == len(steps) - 1
        if last or any_between(spread(-1.0), longer, least):
            for r in range(LANES):
                if lane(longer, r) < LEAST:
                    total[r] += weight * (math.log(lane(product, r)) + math.log(lane(evidence, r)))
                elif last:
                    total[r] += weight * math.log(lane(longer, r))
        product = if_greater(least, longer, spread(1.0), longer)


@loop
def _backward(
    reverse: Floats,
    likelihood: Floats,
    steps: Ints,
    weight: float,
    trellis: Floats,
    scratch: Floats,
    moves: Floats,
    occupancy: Floats,
) -> None:
    """`scratch[(t - 1) % CHUNK]` holds what arriving in each state at step t is worth."""
    n, zero, future = len(reverse), spread(0.0), scratch[CHUNK]
    for i in range(n):
        store(future, (i, 0), spread(weight))
    for t in range(len(steps) - 1, -1, -1):
        belief, emission, seen = trellis[t], likelihood[steps[t]], occupancy[steps[t]]
        scale, onward = load(belief, (n, 0)), scratch[(t - 1) % CHUNK]
        for i in range(n):
            p, ahead = load(belief, (i, 0)), load(future, (i, 0))
            ahead = if_greater(p, zero, ahead, zero)  # An unreachable state's could overflow.
            store(onward, (i, 0), ahead * (load(emission, (i, 0)) * scale))
            store(seen, (i, 0), multiply_add(p, ahead, load(seen, (i, 0))))
            if t == 0:
                store(moves, (n, i, 0), multiply_add(p, ahead, load(moves, (n, i, 0))))
        if t > 0:
            _mix(future, onward, reverse, False)
        if t % CHUNK == 1:
            stop = min(t - 1 + CHUNK, len(steps) - 1)
            for i in range(n):
                _mix(moves[i], trellis[t - 1 : stop, i], scratch, True)
