"""The compiled passes over whole sequences: forward, backward and Viterbi."""

import math

import numpy as np

from stream_hmm.hmm.jit import loop, step
from stream_hmm.hmm.lanes import LANES, in_lanes, load, spread, store
from stream_hmm.hmm.likelihoods import Scaled
from stream_hmm.hmm.rows import add_into, copy_into
from stream_hmm.hmm.steps import CLEAR, absorb_scaled, predict_into, to_log, viterbi_into
from stream_hmm.hmm.types import Floats, Ints


def forward_pass(
    start: Floats, transition: Floats, likelihoods: Scaled, offsets: Ints, keep: bool = True
) -> tuple[Floats, Floats, Floats]:
    """Beliefs (T, states), running totals (T,) and each sequence's total.

    Without `keep`, only the last is of use, and memory does not grow with T.
    """
    steps = offsets[-1] if keep else 2
    beliefs, running = np.empty((steps, len(start))), np.empty(steps)
    totals, mask = np.empty(len(offsets) - 1), -1 if keep else 1
    _forward(start, transition, *likelihoods, offsets, mask, beliefs, running, totals)
    return beliefs, running, totals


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
    for s in range(len(totals)):
        first, total, previous = offsets[s], 0.0, start
        for t in range(first, offsets[s + 1]):
            belief = beliefs[t & mask]
            if t == first:
                copy_into(belief, start)
            else:
                predict_into(belief, previous, transition)
            total += log_scale[index[t]] + absorb_scaled(belief, rows[index[t]])
            running[t & mask], previous = total, belief
        totals[s] = total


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
            absorb_scaled(after, rows[index[t]])
            predict_into(future, after, reverse)
            absorb_scaled(beliefs[t - 1], future)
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
