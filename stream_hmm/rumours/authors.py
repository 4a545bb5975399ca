"""What is known of a post's author, as numbers on a log scale."""

import math

import numpy as np

from stream_hmm.arrays import Bools, Floats, Ints
from stream_hmm.compiled import compiled
from stream_hmm.stream.events import NO_TIME, Events

_NUMBERS = ("user.followers", "user.friends", "user.statuses", "user.listed", "user.verified")
N_TRAITS = len(_NUMBERS) + 1
_DAY_US = 86_400e6
_LARGEST = 1e9  # No real account has more, and a stray value must not decide a thread.


def author_traits(events: Events, times: Ints) -> Floats:
    """(posts, N_TRAITS): the counts, `verified` and the account's age; NaN where unknown."""
    numbers = np.array([events.numbers(name) for name in _NUMBERS])
    return _traits(numbers, events.times("user.created_at"), times)


@compiled
def _traits(numbers: Floats, joined: Ints, times: Ints) -> Floats:
    traits = np.empty((len(times), N_TRAITS))
    for row in range(len(times)):
        days = math.nan if joined[row] == NO_TIME else (times[row] - joined[row]) / _DAY_US
        for trait in range(N_TRAITS):
            value = numbers[trait, row] if trait < len(numbers) else days
            traits[row, trait] = math.log(1 + min(value, _LARGEST)) if value >= 0 else math.nan
    return traits


@compiled
def score_authors(traits: Floats, source: Bools, centres: Floats, weights: Floats) -> Floats:
    """Linear scores (posts, heads). An unknown trait is average; with none known, NaN.

    `centres` and `weights` are (2, heads, N_TRAITS): for replies, then for source posts.
    """
    scores = np.empty((len(source), weights.shape[1]))
    for row in range(len(source)):
        role = int(source[row])
        for head in range(weights.shape[1]):
            score, known = 0.0, False
            for trait in range(N_TRAITS):
                if not math.isnan(traits[row, trait]):
                    distance = traits[row, trait] - centres[role, head, trait]
                    score, known = score + weights[role, head, trait] * distance, True
            scores[row, head] = score if known else math.nan
    return scores
