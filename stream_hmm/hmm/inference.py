"""Filtering, smoothing and decoding of whole sequences.

Several sequences are given end to end, with their `lengths`; T is the sum of those.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stream_hmm.errors import InputError
from stream_hmm.hmm.emissions import LOG_WEIGHT
from stream_hmm.hmm.groups import by_group
from stream_hmm.hmm.likelihoods import (
    Scaled,
    is_lookup,
    log_likelihoods,
    scaled_likelihoods,
    with_missing,
)
from stream_hmm.hmm.model import HMM
from stream_hmm.hmm.observations import Observations, encode, offsets_of, weights_of
from stream_hmm.hmm.passes import backward_pass, forward_pass, trellis, viterbi_pass
from stream_hmm.hmm.rows import pad, pad_square
from stream_hmm.hmm.types import Floats, Ints, log


class Filtered(NamedTuple):
    """After each observation: state probabilities (T, states), and the running total (T,)."""

    belief: Floats
    log_likelihood: Floats


class Decoded(NamedTuple):
    """The most likely states (T,), and each path's joint log-probability (sequences,)."""

    path: Ints
    log_probability: Floats


class Expected(NamedTuple):
    """Weighted counts of first states and of transitions; `smooth`; and `log_likelihood`."""

    starts: Floats
    transitions: Floats
    posterior: Floats
    log_likelihood: Floats


def log_emissions(model: HMM, observations: Observations) -> Floats:
    """ln p(observation | state), (T, states)."""
    return log_likelihoods(model, encode(model, observations), model.arrays().tables)


def forward(model: HMM, observations: Observations, lengths: ArrayLike | None = None) -> Filtered:
    """What was known at each step, from that observation and the earlier ones."""
    return _filter(model, observations, lengths, smoothed=False)


def log_likelihood(
    model: HMM, observations: Observations, lengths: ArrayLike | None = None
) -> Floats:
    """The log-likelihood of each sequence, (sequences,)."""
    columns, (start, transition, *_) = encode(model, observations), model.padded_arrays()

    def score(steps: slice, offsets: Ints) -> Floats:
        likelihoods = scaled_likelihoods(model, [column.take(steps) for column in columns])
        return forward_pass(start, transition, likelihoods, offsets)

    return np.concatenate(by_group(score, offsets_of(lengths, len(columns[0]))))


def smooth(model: HMM, observations: Observations, lengths: ArrayLike | None = None) -> Floats:
    """State probabilities given the whole sequence, (T, states)."""
    belief, running = _filter(model, observations, lengths, smoothed=True)
    refuse_impossible(running)
    return belief


def viterbi(model: HMM, observations: Observations, lengths: ArrayLike | None = None) -> Decoded:
    """The most likely path through each sequence."""
    columns, arrays = encode(model, observations), model.padded_arrays()
    if is_lookup(columns):
        rows, index = with_missing(arrays.tables[0, :, LOG_WEIGHT], 0.0), columns[0].symbols
    else:
        rows, index = log_likelihoods(model, columns, arrays.tables), np.arange(len(columns[0]))
    offsets = offsets_of(lengths, len(index))
    path, totals = viterbi_pass(log(arrays.start), arrays.log_transition, rows, index, offsets)
    if np.isneginf(totals).any():
        refuse_impossible(forward(model, observations, lengths).log_likelihood)
    return Decoded(path, totals)


def expected_counts(
    start: ArrayLike,
    transition: ArrayLike,
    log_emission: ArrayLike,
    lengths: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Expected:
    """The E-step of Baum-Welch alone, for an M-step of your own. `log_emission` is (T, states)."""
    first, moves, logs = (np.asarray(a, float) for a in (start, transition, log_emission))
    if not moves.shape == first.shape * 2 == logs.shape[1:] * 2 or logs.ndim != 2:
        shapes = f"{first.shape}, {moves.shape} and {logs.shape}"
        raise InputError(f"the shapes {shapes} are not (states,), (states, states) and (T, states)")
    offsets = offsets_of(lengths, len(logs))
    return expect(first, moves, logs, np.arange(len(logs)), offsets, weights_of(weights, offsets))


def expect(
    start: Floats, transition: Floats, logs: Floats, index: Ints, offsets: Ints, weights: Floats
) -> Expected:
    """`expected_counts` for checked arrays. Step t has the log-emissions `logs[index[t]]`."""
    n, transition = len(start), pad_square(transition)
    likelihoods = Scaled.from_logs(pad(logs, copies=True)).at(index)
    belief, running = trellis(len(index), len(transition))
    totals = forward_pass(pad(start), transition, likelihoods, offsets, (belief, running))
    moves = backward_pass(belief, transition, likelihoods, offsets, weights)[:n, :n].copy()
    belief = _trimmed(belief, n)
    used = np.diff(offsets) > 0
    starts = (weights[used, None] * belief[offsets[:-1][used]]).sum(axis=0)
    return Expected(starts, moves, belief, totals)


def refuse_impossible(running_log_likelihood: Floats) -> None:
    if running_log_likelihood.min(initial=0) == -np.inf:
        index = running_log_likelihood.argmin()
        raise InputError(f"the model's zeros rule out the observation at index {index}")


def _trimmed(belief: Floats, n_states: int) -> Floats:
    return np.ascontiguousarray(belief[:, :n_states])


def _filter(
    model: HMM, observations: Observations, lengths: ArrayLike | None, *, smoothed: bool
) -> Filtered:
    columns, (start, transition, *_) = encode(model, observations), model.padded_arrays()
    belief, running = trellis(len(columns[0]), len(start))

    def fill(steps: slice, offsets: Ints) -> None:
        likelihoods = scaled_likelihoods(model, [column.take(steps) for column in columns])
        forward_pass(start, transition, likelihoods, offsets, (belief[steps], running[steps]))
        if smoothed:
            backward_pass(belief[steps], transition, likelihoods, offsets, None)

    by_group(fill, offsets_of(lengths, len(running)))
    return Filtered(_trimmed(belief, model.n_states), running)
