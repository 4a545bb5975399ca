"""Giving fitted states the names of the model that they were fitted from.

A random start may put any state in any place, among those that have the same zeros and prior.
"""

import numpy as np

from stream_hmm.hmm.corpus import Corpus
from stream_hmm.hmm.inference import expect
from stream_hmm.hmm.likelihoods import log_likelihoods
from stream_hmm.hmm.model import HMM
from stream_hmm.hmm.prior import Prior, chain_of
from stream_hmm.hmm.types import Floats


def keep_names(fitted: HMM, given: HMM, corpus: Corpus, prior: Prior) -> HMM:
    """Match each name to the fitted state that explains the same observations.

    Where the given states are all alike, as in a template, sort the fitted ones instead: by their
    mean symbol code, then by their mean values.
    """
    order = np.arange(given.n_states)
    overlap = None
    for group in _interchangeable(given, prior):
        if len({_signature(given, state) for state in group}) == 1:
            order[group] = sorted(group, key=lambda state: _signature(fitted, state))
        else:
            from scipy.optimize import linear_sum_assignment

            if overlap is None:
                overlap = _posterior(given, corpus).T @ _posterior(fitted, corpus)
            _, places = linear_sum_assignment(overlap[np.ix_(group, group)], maximize=True)
            order[group] = np.take(group, places)
    return fitted.reordered(order.tolist()).replace(states=given.states)


def _interchangeable(model: HMM, prior: Prior) -> list[list[int]]:
    """Groups of states in which any two can swap without moving a zero or a pseudo-count."""
    chain = np.where(chain_of(model) > 0, prior.for_chain(model), -1)
    emissions = np.hstack(
        [
            np.where(np.array(channel.weights) > 0, prior.for_channel(model, name), -1)
            for name, channel in model.channels.items()
        ]
    )

    def can_swap(a: int, b: int) -> bool:
        swap = np.arange(len(chain))
        swap[[a, b]] = b, a
        return np.array_equal(emissions[a], emissions[b]) and np.array_equal(
            chain, chain[np.ix_(swap, swap[:-1])]
        )

    groups: dict[int, list[int]] = {}
    for state in range(model.n_states):
        groups.setdefault(next((a for a in groups if can_swap(a, state)), state), []).append(state)
    return list(groups.values())


def _signature(model: HMM, state: int) -> tuple[object, ...]:
    channels = model.channels.values()
    weights = [channel.weights[state] for channel in channels]
    densities = [each[state] for channel in channels for each in channel.densities.values()]
    codes = [sum(code * weight for code, weight in enumerate(row)) for row in weights]
    means = [tuple(np.ravel(density.mean)) for density in densities]
    return *codes, *means, *weights, *map(repr, densities)


def _posterior(model: HMM, corpus: Corpus) -> Floats:
    start, transition, _, tables = model.arrays()
    logs, uncounted = log_likelihoods(model, corpus.columns, tables), 0 * corpus.weights
    return expect(start, transition, logs, corpus.index, corpus.offsets, uncounted).posterior
