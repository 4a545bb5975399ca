"""From posts to observations: a stance, and scores of the words and of the author."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stream_hmm.arrays import Bools, Floats, Ints, Records
from stream_hmm.compiled import compiled
from stream_hmm.rumours.authors import author_traits, score_authors
from stream_hmm.rumours.encoder import Encoder
from stream_hmm.rumours.model import Heads, StanceHeads
from stream_hmm.rumours.posts import STANCES
from stream_hmm.rumours.words import Buckets, hash_words, score_words
from stream_hmm.stream.admission import digest_ids
from stream_hmm.stream.events import Events
from stream_hmm.stream.report import Progress, no_progress

_N_STANCES = len(STANCES)
_STANCE_CODES = {
    name: code
    for names in (STANCES, ("supporting", "denying", "questioning", "commenting"))
    for code, name in enumerate(names)
}


@dataclass(slots=True)
class Features:
    """All that can be said of some posts without a model."""

    source: Bools
    buckets: Buckets
    starts: Ints
    traits: Floats
    given_stance: Ints
    meanings: dict[int, Floats]
    """The encoder's vector for each source post that has text, by row."""


@dataclass(slots=True)
class Readings:
    """`text` and `author` are (posts, classifiers), with NaN where a post has none."""

    source: Bools
    stance: Ints
    text: Floats
    author: Floats


def extract(
    events: Events, steps: Records, encoder: Encoder | None, progress: Progress = no_progress
) -> Features:
    """A source post has its thread's id, or opens the thread and answers nothing."""
    named = digest_ids(*events.utf8("id")) == digest_ids(*events.utf8("thread_id"))
    parents = events.utf8("parent_id")[1]
    source = named | ((steps["n"] == 1) & (parents[1:] == parents[:-1]))
    buckets, starts = hash_words(*events.utf8("text"), source)
    meanings = {}
    if encoder:
        rows = np.flatnonzero(source & (starts[1:] > starts[:-1]))
        for row, text in zip(rows.tolist(), events.take(rows).strings("text"), strict=True):
            meanings[row] = encoder.embed(text)
            progress("Encoding source posts", len(meanings), len(rows))
    traits = author_traits(events, steps["time"].copy())
    return Features(
        source, buckets, starts, traits, events.codes("stance", _STANCE_CODES), meanings
    )


class Reader:
    """The heads of a model, side by side in arrays, so that one pass scores them all."""

    def __init__(self, stance: StanceHeads, heads: Sequence[Heads]) -> None:
        text = [
            [*stance.reply, *(each.reply_text for each in heads)],
            [*stance.source, *(each.source_text for each in heads)],
        ]
        weights = np.array([[head.weights() for head in role] for role in text], np.float32)
        self._words = np.ascontiguousarray(weights.transpose(0, 2, 1))
        self._bias = np.array([[head.bias for head in role] for role in text])
        authors = [[each.reply_author for each in heads], [each.source_author for each in heads]]
        self._centres = np.array([[head.centre for head in role] for role in authors])
        self._traits = np.array([[head.weights for head in role] for role in authors])
        self._meanings = [
            (column, np.array(each.source_meaning))
            for column, each in enumerate(heads)
            if each.source_meaning
        ]

    def read(self, features: Features, use_given_stance: bool) -> Readings:
        source = features.source
        scores = score_words(features.buckets, features.starts, source, self._words, self._bias)
        stance = _choose_stances(scores, features.given_stance, use_given_stance)
        text = scores[:, _N_STANCES:].copy()
        for row, meaning in features.meanings.items():
            for column, weights in self._meanings:
                text[row, column] += (meaning * weights).sum()
        author = score_authors(features.traits, source, self._centres, self._traits)
        return Readings(source, stance, text, author)


@compiled
def _choose_stances(scores: Floats, given: Ints, use_given: bool) -> Ints:
    stances = np.empty(len(given), np.int64)
    for row in range(len(given)):
        best = 0
        for stance in range(1, _N_STANCES):
            if scores[row, stance] > scores[row, best]:
                best = stance
        keep = np.isnan(scores[row, 0]) or (use_given and given[row] >= 0)
        stances[row] = given[row] if keep else best
    return stances
