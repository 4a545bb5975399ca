"""The compiled passes over whole sequences: forward, backward and Viterbi."""

import math

import numpy as np

from stream_hmm.compiled import loop, step
from stream_hmm.hmm.lanes import (
    LANES,
    add_up,
    any_between,
    in_lanes,
    lane,
    load,
    multiply_add,
    spread,
    store,
)
from stream_hmm.hmm.likelihoods import Scaled
from stream_hmm.hmm.rows import add_into, aligned, copy_into
from stream_hmm.hmm.steps import CLEAR, predict_into, to_log, viterbi_into, weigh
from stream_hmm.hmm.types import Floats, Ints


def forward_pass(
    start: Floats,
    transition: Floats,
    likelihoods: Scaled,
    offsets: Ints,
    kept: tuple[Floats, Floats] | None = None,
) -> Floats:
    """Each sequence's log-likelihood. `kept`, from `trellis`, takes the results of every step."""
    totals, mask = np.empty(len(offsets) - 1), -1 if kept else 1
    beliefs, running = kept or trellis(2, len(start))
    _forward(start, transition, *likelihoods, offsets, mask, beliefs, running, totals)
    return totals


def trellis(steps: int, n_states: int) -> tuple[Floats, Floats]:
    """Room for the beliefs (steps, states) and the running totals (steps,)."""
    return aligned(steps, n_states), np.empty(steps)


@loop
def _forward(
    start: Floats,
    transition: Floats,
    rows: Floats,
    log_scale: Floats,
    index: Ints,
    offsets: Ints,
    mask: int,
    beliefs: Floats,
    running: Floats,
    totals: Floats,
) -> None:
    """Step t's results go to the row `t & mask`."""
    for s in range(len(totals)):
        t, steps, total = offsets[s], index[: offsets[s + 1]], 0.0
        while t < len(steps):
            belief = beliefs[t & mask]
            if t == offsets[s]:
                copy_into(belief, start)
            else:
                predict_into(belief, beliefs[(t - 1) & mask], transition)
            total += log_scale[steps[t]] + to_log(weigh(belief, rows[steps[t]]))
            running[t & mask] = total
            if len(start) == LANES:
                t = _sprint(transition, rows, log_scale, steps, t, mask, beliefs, running)
                total = running[t & mask]
            t += 1
        totals[s] = total


@step
def _sprint(
    transition: Floats,
    rows: Floats,
    log_scale: Floats,
    steps: Ints,
    t: int,
    mask: int,
    beliefs: Floats,
    running: Floats,
) -> int:
    """Go on from step t while nothing is faint, and return the last step taken.

    Eight states fit in registers, and the next step need not wait for them to be normalised.
    """
    belief, mass, offset = load(beliefs, (t & mask, 0)), 1.0, running[t & mask]
    first = t
    while t + 1 < len(steps):
        even = odd = spread(0.0)
        for i in range(0, LANES, 2):
            even = multiply_add(spread(lane(belief, i)), load(transition, (i, 0)), even)
            odd = multiply_add(spread(lane(belief, i + 1)), load(transition, (i + 1, 0)), odd)
        joint = (even + odd) * load(rows, (steps[t + 1], 0))
        if any_between(spread(0.0), joint, spread(CLEAR)) or add_up(joint) == 0.0:
            break
        t += 1
        belief, mass, offset = joint, add_up(joint), offset + log_scale[steps[t]]
        if mass < 1e-30:
            belief, mass, offset = belief * spread(1 / mass), 1.0, offset + math.log(mass)
        if mask < 0:
            store(beliefs, (t, 0), belief * spread(1 / mass))
            running[t] = offset + math.log(mass)
    if mask > 0 and t > first:
        store(beliefs, (t & mask, 0), belief * spread(1 / mass))
        running[t & mask] = offset + math.log(mass)
    return t


def backward_pass(
    beliefs: Floats, transition: Floats, likelihoods: Scaled, offsets: Ints, weights: Floats | None
) -> Floats:
    """Smooth filtered beliefs in place. With `weights`, return the expected transition counts."""
    moves = np.zeros_like(transition)
    weights = np.zeros(len(offsets) - 1) if weights is None else weights
    reverse, scratch = transition.T.copy(), np.ones((3, len(transition)))
    rows, _, index = likelihoods
    _backward(beliefs, transition, reverse, rows, index, offsets, weights, moves, scratch)
    return moves


@loop
def _backward(
    beliefs: Floats,
    transition: Floats,
    reverse: Floats,
    rows: Floats,
    index: Ints,
    offsets: Ints,
    weights: Floats,
    moves: Floats,
    scratch: Floats,
) -> None:
    """The likelihood of the future, by state, is the forward step run on the reversed chain."""
    for s in range(len(weights)):
        after, future = scratch[0], scratch[1]
        copy_into(future, scratch[2])
        for t in range(offsets[s + 1] - 1, offsets[s], -1):
            after, future = future, after
            weigh(after, rows[index[t]])
            predict_into(future, after, reverse)
            weigh(beliefs[t - 1], future)
            if weights[s] > 0.0:
                _count_moves(moves, beliefs[t - 1], transition, after, future, weights[s])


@step
def _count_moves(
    moves: Floats, belief: Floats, transition: Floats, after: Floats, future: Floats, weight: float
) -> None:
    """Share each state's probability among its successors: `future` is `transition @ after`."""
    for i in range(len(belief)):
        if belief[i] < CLEAR or future[i] == 0.0:
            continue
        if future[i] >= CLEAR:
            share = weight * belief[i] / future[i]
            whole = in_lanes(after, moves)
            for j in range(0, whole, LANES):
                parts = spread(share) * load(transition, (i, j)) * load(after, j)
                store(moves, (i, j), load(moves, (i, j)) + parts)
            for j in range(whole, len(after)):
                moves[i, j] += share * transition[i, j] * after[j]
        else:
            for j in range(len(after)):
                part = math.log(transition[i, j]) + to_log(after[j]) - to_log(future[i])
                moves[i, j] += weight * belief[i] * math.exp(part)


def viterbi_pass(
    log_start: Floats, log_transition: Floats, rows: Floats, index: Ints, offsets: Ints
) -> tuple[Ints, Floats]:
    """The best path (T,) and the scores. Step t's log-emissions are `rows[index[t]]`."""
    n, longest = len(log_start), np.diff(offsets).max(initial=0)
    path, totals = np.empty(len(index), np.int64), np.zeros(len(offsets) - 1)
    pointers, scratch = np.zeros((longest, n), np.uint16), np.empty((2, n))
    _viterbi(log_start, log_transition, rows, index, offsets, pointers, scratch, path, totals)
    return path, totals


@loop
def _viterbi(
    log_start: Floats,
    log_transition: Floats,
    rows: Floats,
    index: Ints,
    offsets: Ints,
    pointers: Ints,
    scratch: Floats,
    path: Ints,
    totals: Floats,
) -> None:
    for s in range(len(totals)):
        first, stop = offsets[s], offsets[s + 1]
        if first == stop:
            continue
        scores, previous = scratch[0], scratch[1]
        copy_into(scores, log_start)
        for t in range(first, stop):
            if t > first:
                scores, previous = previous, scores
                viterbi_into(scores, previous, log_transition, pointers[t - first])
            add_into(scores, rows[index[t]])
        state = 0
        for i in range(len(scores)):
            if scores[i] > scores[state]:
                state = i
        totals[s] = scores[state]
        for t in range(stop - 1, first - 1, -1):
            path[t] = state
            state = pointers[t - first, state]
