"""Filtering, smoothing and decoding of whole sequences.

Several sequences are given end to end, with their `lengths`; T is the sum of those.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stream_hmm.compiled import compiled
from stream_hmm.hmm.likelihoods import log_emissions_of
from stream_hmm.hmm.model import HMM
from stream_hmm.hmm.observations import Observations, encode, offsets_of
from stream_hmm.hmm.steps import CLEAR, absorb, absorb_scaled, predict, to_log, viterbi_step
from stream_hmm.hmm.types import Floats, Ints, log


class Filtered(NamedTuple):
    """After each observation: state probabilities (T, states), and the running total (T,)."""

    belief: Floats
    log_likelihood: Floats


class Decoded(NamedTuple):
    """The most likely states (T,), and each path's joint log-probability (sequences,)."""

    path: Ints
    log_probability: Floats


def log_emissions(model: HMM, observations: Observations) -> Floats:
    """ln p(observation | state), (T, states)."""
    terms = [channel.terms() for channel in model.channels.values()]
    return log_emissions_of(terms, encode(model, observations))


def forward(model: HMM, observations: Observations, lengths: ArrayLike | None = None) -> Filtered:
    """What was known at each step, from that observation and the earlier ones."""
    e = log_emissions(model, observations)
    offsets = offsets_of(lengths, len(e))
    return Filtered(*_forward(np.array(model.start), np.array(model.transition), e, offsets))


def log_likelihood(
    model: HMM, observations: Observations, lengths: ArrayLike | None = None
) -> Floats:
    """The log-likelihood of each sequence, (sequences,)."""
    running = forward(model, observations, lengths).log_likelihood
    offsets = offsets_of(lengths, len(running))
    return np.where(np.diff(offsets) > 0, np.append(0.0, running)[offsets[1:]], 0.0)


def smooth(model: HMM, observations: Observations, lengths: ArrayLike | None = None) -> Floats:
    """State probabilities given the whole sequence, (T, states)."""
    e = log_emissions(model, observations)
    offsets = offsets_of(lengths, len(e))
    transition = np.array(model.transition)
    belief, _ = _forward(np.array(model.start), transition, e.copy(), offsets)
    _backward(belief, transition.T.copy(), e, offsets)
    return belief


def viterbi(model: HMM, observations: Observations, lengths: ArrayLike | None = None) -> Decoded:
    """The most likely path through each sequence."""
    e = log_emissions(model, observations)
    return Decoded(
        *_viterbi(log(model.start), log(model.transition), e, offsets_of(lengths, len(e)))
    )


@compiled
def _forward(start: Floats, transition: Floats, e: Floats, offsets: Ints) -> tuple[Floats, Floats]:
    beliefs, running, scratch = np.empty_like(e), np.empty(len(e)), np.empty_like(start)
    for s in range(len(offsets) - 1):
        belief, total = start.copy(), 0.0
        for t in range(offsets[s], offsets[s + 1]):
            if t > offsets[s]:
                predict(belief, transition, scratch)
            total += absorb(belief, e[t])
            running[t] = total
            for i in range(len(start)):
                beliefs[t, i] = belief[i]
    return beliefs, running


@compiled
def _backward(beliefs: Floats, reverse: Floats, e: Floats, offsets: Ints) -> None:
    scratch = np.empty(len(reverse))
    for s in range(len(offsets) - 1):
        future = np.ones(len(reverse))
        for t in range(offsets[s + 1] - 1, offsets[s], -1):
            absorb(future, e[t])
            predict(future, reverse, scratch)
            absorb_scaled(beliefs[t - 1], future)


@compiled
def _viterbi(start: Floats, transition: Floats, e: Floats, offsets: Ints) -> tuple[Ints, Floats]:
    path, totals = np.empty(len(e), np.int64), np.zeros(len(offsets) - 1)
    pointers, scratch = np.zeros(e.shape, np.int64), np.empty_like(start)
    for s in range(len(totals)):
        scores = start.copy()
        for t in range(offsets[s], offsets[s + 1]):
            if t > offsets[s]:
                viterbi_step(scores, transition, pointers[t], scratch)
            for i in range(len(start)):
                scores[i] += e[t, i]
        state = np.argmax(scores)
        totals[s] = scores[state]
        for t in range(offsets[s + 1] - 1, offsets[s] - 1, -1):
            path[t] = state
            state = pointers[t, state]
    return path, totals


class Expected(NamedTuple):
    """Weighted counts of first states and of transitions; `smooth`; and `log_likelihood`."""

    starts: Floats
    transitions: Floats
    posterior: Floats
    log_likelihood: Floats


def expected_counts(
    start: ArrayLike,
    transition: ArrayLike,
    log_emission: ArrayLike,
    lengths: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Expected:
    """The E-step of Baum-Welch alone, for an M-step of your own. `log_emission` is (T, states)."""
    e, a = np.array(log_emission, dtype=float), np.array(transition, dtype=float)
    offsets = offsets_of(lengths, len(e))
    w = np.ones(len(offsets) - 1) if weights is None else np.asarray(weights, dtype=float)
    belief, running = _forward(np.array(start, dtype=float), a, e.copy(), offsets)
    moves = np.zeros_like(a)
    _count(belief, a.T.copy(), e, offsets, w, moves)
    used = np.diff(offsets) > 0
    return Expected(
        w[used] @ belief[offsets[:-1][used]],
        moves,
        belief,
        np.where(used, np.append(0.0, running)[offsets[1:]], 0.0),
    )


@compiled
def _count(beliefs, reverse, e, offsets, weights, moves):
    n = len(reverse)
    after = np.empty(n)
    for s in range(len(offsets) - 1):
        future = np.ones(n)
        for t in range(offsets[s + 1] - 1, offsets[s], -1):
            absorb(future, e[t])
            predict(future, reverse, after)
            absorb_scaled(beliefs[t - 1], future)
            for i in range(n):
                if beliefs[t - 1, i] > CLEAR:
                    share = weights[s] * beliefs[t - 1, i]
                    for j in range(n):
                        if future[i] >= CLEAR:
                            moves[i, j] += share * reverse[j, i] * after[j] / future[i]
                        else:
                            moves[i, j] += share * np.exp(
                                np.log(reverse[j, i]) + to_log(after[j]) - to_log(future[i])
                            )
