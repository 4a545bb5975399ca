"""First passage: the time until a chain whose states last a while first enters a target state.

Times count from the moment at which a state begins or, where a name starts with `after`, ends.
They are conditional on a target being entered at all, so they stay finite where the chain can
stop or be trapped. A target's own passage is the time to the next one.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from stream_hmm.hmm.types import Bools, Floats

_STEP = 0.05  # Between the logarithms of neighbouring times, on the finer of the two grids.
_LOG_SPAN = 30.0  # The grid's longest time is at most e to this power times its shortest.


class Duration(Protocol):
    """How long a state lasts. Every density of one dimension is one; a value under 0 is 0."""

    @property
    def mean(self) -> float: ...

    def cdf(self, x: ArrayLike) -> Floats: ...


class Passage(NamedTuple):
    """By state: the chance that a target comes, and the mean time to it (NaN if it cannot)."""

    probability: Floats
    mean: Floats


class PassageTimes(NamedTuple):
    """The chance that a target has come by each of `times`, (states, times), if it ever does."""

    times: Floats
    cdf: Floats
    after_cdf: Floats


def first_passage(transition: ArrayLike, mean_durations: ArrayLike, target: ArrayLike) -> Passage:
    """Solve for the chance and the mean. A row of `transition` may sum to less than 1.

    >>> first_passage([[0.5, 0.5], [1, 0]], [3, 1], [False, True]).mean.tolist()
    [6.0, 7.0]
    """
    probability, onward, _ = _conditioned(transition, target)
    mean = np.linalg.solve(np.eye(len(onward)) - onward, np.asarray(mean_durations, float))
    return Passage(probability, np.where(probability > 0, mean, np.nan))


def passage_times(
    transition: ArrayLike, durations: Sequence[Duration], target: ArrayLike
) -> PassageTimes:
    """The whole distribution, on times that grow by a tenth from one to the next.

    Quantiles are right to about 1%; a time that is certain is spread over its neighbours.
    """
    _, onward, arrive = _conditioned(transition, target)
    times = _grid(durations, first_passage(transition, [d.mean for d in durations], target).mean)
    # Each time stands for the durations that are nearest to it.
    edges = times * math.exp(_STEP / 2)
    lasted = np.array([duration.cdf(edges) for duration in durations])
    coarse_lasted = np.array([duration.cdf(times[::2] * math.exp(_STEP)) for duration in durations])
    fine = _renew(onward, arrive, lasted, _STEP)
    coarse = _renew(onward, arrive, coarse_lasted, 2 * _STEP)
    # The error is proportional to the step, so two grids cancel it (Richardson).
    cdf = np.maximum.accumulate(np.clip(2 * fine[:, ::2] - coarse, 0, 1), axis=1)
    cdf[:, -1] = 1
    after_cdf = arrive[:, None] + onward @ cdf
    after_cdf[:, -1] = 1
    return PassageTimes(times[::2], cdf, after_cdf)


def _conditioned(transition: ArrayLike, target: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The chance of a target and, given one, of each move to another state or to a target."""
    moves, is_target = np.asarray(transition, float), np.asarray(target, bool)
    arrive = moves[:, is_target].sum(axis=1)
    onward = moves * ~is_target
    onward *= _can_arrive(onward, arrive > 0)
    probability = np.clip(np.linalg.solve(np.eye(len(moves)) - onward, arrive), 0, 1)
    probability *= _can_arrive(onward, arrive > 0)
    scale = np.divide(1, probability, out=np.zeros(len(moves)), where=probability > 0)
    return probability, onward * probability * scale[:, None], arrive * scale


def _can_arrive(onward: Floats, can: Bools) -> Bools:
    while ((more := can | (onward @ can > 0)) != can).any():
        can = more
    return can


def _grid(durations: Sequence[Duration], means: Floats) -> Floats:
    """An odd number of times, from well under the shortest state to well over the longest wait."""
    lasting = [duration.mean for duration in durations if duration.mean > 0] or [1.0]
    longest = math.log(30 * np.nanmax([*means, *lasting]))
    probes = np.exp(np.arange(longest - _LOG_SPAN, longest))
    shares = np.array([duration.cdf(probes) - duration.cdf(0.0) for duration in durations])
    rare = np.count_nonzero(shares.max(axis=0) < 0.002)
    shortest = math.log(probes[max(rare - 1, 0)])
    return np.exp(shortest + _STEP * np.arange(2 * math.ceil((longest - shortest) / _STEP / 2) + 1))


def _renew(onward: Floats, arrive: Floats, lasted: Floats, step: float) -> Floats:
    """Solve cdf(t) = E[after(t - duration)], after = arrive + onward cdf, one time after another.

    On a geometric grid, t - duration lies a distance below t that depends only on their ratio.
    """
    states, size = lasted.shape
    mass = np.diff(lasted, prepend=0).T
    left = -np.expm1(-step * np.arange(1, size))
    below = np.ceil(-np.log(left) / step).astype(np.int64).clip(min=1)
    upper = (left * np.exp(step * below) - 1) / math.expm1(step)
    cdf, after = np.zeros((size, states)), np.zeros((size, states))
    identity = np.eye(states)
    for k in range(size):
        shorter = mass[:k][::-1]
        share = upper[:k, None] * shorter
        known = (
            (shorter - share) * after[np.maximum(k - below[:k], 0)]
            + share * after[np.maximum(k - below[:k] + 1, 0)]
        ).sum(axis=0) + mass[k] * after[0] / 2
        own = share[below[:k] == 1].sum(axis=0) if k else mass[0]
        cdf[k] = np.linalg.solve(identity - own[:, None] * onward, known + own * arrive)
        after[k] = arrive + onward @ cdf[k]
    return cdf.T
