"""A model laid out for the kernel.

An event shows its action, so only the states that emit that action need a place in a session's
belief. Every table is therefore by action, and then by those K states.
"""

import weakref
from typing import NamedTuple

import numpy as np

from stream_hmm.arrays import Bools, Floats, Ints
from stream_hmm.hmm.passage import passage_times
from stream_hmm.hmm.types import log
from stream_hmm.search.chain import Chain
from stream_hmm.search.model import Adaptation, SearchModel
from stream_hmm.search.state import OUTCOMES, QUERY_CODE, SIGNALS

# The rows of `Forecasts.sums`. A wait is weighted by the chance beside it, that a mark comes.
CHANCE, WAIT, QUERY_CHANCE, QUERY_WAIT, OTHER_CHANCE, OTHER_WAIT = range(6)


class Dynamics(NamedTuple):
    known: Bools
    """(actions,): whether any state emits it."""
    phase: Ints
    """(actions, K)."""
    moves: Floats
    """(actions + 1, actions, K, K). The extra first index is the start, from its first state."""
    log_moves: Floats
    densities: Floats
    """The HMM's emission table."""
    likeliest_start: int
    last_phase: int
    max_gap_s: float


class Forecasts(NamedTuple):
    """The first index of `cdf` and `sums` is 0 for an action's beginning, and 1 for its end."""

    log_times: Floats
    """ln(1 + seconds); a power of two of them."""
    cdf: Floats
    """(2, actions, times, K): the chance that a mark has come by then."""
    sums: Floats
    """(2, actions, rows, K)."""


class Adapting(NamedTuple):
    usual_log_s: Floats
    usual_log_wait_s: float
    lowest: Floats
    highest: Floats
    trust: Floats
    """(actions, outcomes)."""
    weights: Floats
    """(actions, signals, outcomes)."""


class Tables(NamedTuple):
    dynamics: Dynamics
    forecasts: Forecasts
    adaptation: Adapting


_LAID_OUT: dict[int, Tables] = {}


def tables_of(model: SearchModel) -> Tables:
    """The model's tables, built once however many monitors share it."""
    if id(model) not in _LAID_OUT:
        _LAID_OUT[id(model)] = _lay_out(model)
        weakref.finalize(model, _LAID_OUT.pop, id(model))
    return _LAID_OUT[id(model)]


def _lay_out(model: SearchModel) -> Tables:
    chain = Chain.of(model)
    members = [np.flatnonzero(chain.action == code) for code in range(len(model.actions))]
    # An action with fewer states than K repeats them, and nothing leads into the repeats.
    width = max(map(len, members))
    places = np.array([np.resize(states, width) for states in members])
    real = np.arange(width) < np.array([len(states) for states in members])[:, None]
    return Tables(
        _dynamics(model, chain, places, real),
        _forecasts(chain, places),
        _adapting(model.adaptation, model.actions),
    )


def _adapting(fitted: Adaptation, actions: tuple[str, ...]) -> Adapting:
    unweighted = np.zeros((len(OUTCOMES), len(SIGNALS)))
    return Adapting(
        np.array([fitted.usual_log_s.get(action, 0.0) for action in actions]),
        fitted.usual_log_wait_s,
        np.array(fitted.lowest),
        np.array(fitted.highest),
        np.array([fitted.trust.get(action, np.ones(len(OUTCOMES))) for action in actions]),
        np.array([np.transpose(fitted.weights.get(a, unweighted)) for a in actions], order="C"),
    )


def _dynamics(model: SearchModel, chain: Chain, places: Ints, real: Bools) -> Dynamics:
    rows = np.vstack([chain.transition, chain.start])
    sources = np.vstack([places, np.full_like(places[0], len(chain.start))])
    moves = np.ascontiguousarray(
        rows[sources[:, None, :, None], places[:, None, :]] * real[:, None, :]
    )
    table, symbols = model.channel.table(), model.channel.symbols
    densities = [
        table[symbols.index(action) if action in symbols else 0][:, chain.state[states]]
        for action, states in zip(model.actions, places, strict=True)
    ]
    return Dynamics(
        np.ascontiguousarray(real[:, 0]),
        chain.phase[places],
        moves,
        log(moves),
        np.array(densities, order="C"),
        int(np.bincount(chain.action, chain.start).argmax()),
        len(model.phases) - 1,
        model.max_gap_s,
    )


def _forecasts(chain: Chain, places: Ints) -> Forecasts:
    chance, mean = chain.passage
    times, cdf, after_cdf = passage_times(chain.transition, chain.durations, chain.is_mark)
    chance_on, wait_on = np.where(chain.is_mark, 1, chance), ~chain.is_mark * chance * mean
    query = chain.action == QUERY_CODE
    choices = [
        chain.transition @ (chosen * onward)
        for chosen in (query, ~query)
        for onward in (chance_on, wait_on)
    ]
    sums = np.array(
        [[chance, wait, *choices] for wait in (chance * mean, chain.transition @ wait_on)]
    )
    padding = 2 ** (len(times) - 1).bit_length() - len(times)
    cdfs = np.array([cdf, after_cdf]) * chance[:, None]
    cdfs = np.pad(cdfs, [(0, 0), (0, 0), (0, padding)], "edge")
    return Forecasts(
        np.pad(np.append(0, np.log1p(times[1:])), (0, padding), "edge"),
        np.ascontiguousarray(cdfs[:, places].transpose(0, 1, 3, 2)),
        np.ascontiguousarray(sums[:, :, places].transpose(0, 2, 1, 3)),
    )
