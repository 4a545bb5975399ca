"""Fitting the linear heads that read one post."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from stream_hmm.arrays import Bools, Floats, Ints
from stream_hmm.rumours.model import AuthorHead, Heads, RumourModel, StanceHeads, TextHead
from stream_hmm.rumours.posts import STANCES
from stream_hmm.rumours.reading import Features
from stream_hmm.rumours.settings import EvidenceKind
from stream_hmm.rumours.threads import Threads
from stream_hmm.rumours.words import BUCKETS

# Inverse strengths of regularisation. docs/rumour-results.md says how they were chosen.
_SOURCE_C, _REPLY_C, _STANCE_C, _AUTHOR_C = 1.0, 0.3, 0.5, 0.1
_MEANING_SCALE = 0.75
_RARE_STANCE_BOOST = 0.4
_REPLIES_READ = 20
_EVENT_SMOOTHING = 10
_NEVER = -1e3


def balance(truth: Bools, event: Ints, weight: Floats) -> Floats:
    """Weights, with a mean of 1, under which both classes count alike within each event.

    Otherwise a model learns which events had many rumours, which says nothing of the next event.
    """
    overall = np.average(truth, weights=weight)
    share = (np.bincount(event, weight * truth) + _EVENT_SMOOTHING * overall) / (
        np.bincount(event, weight) + _EVENT_SMOOTHING
    )
    evened = weight / np.where(truth, share[event], 1 - share[event])
    return np.asarray(evened / np.bincount(truth, evened)[truth.astype(int)] * len(truth) / 2)


def fit_heads(
    threads: Threads, truth: Bools, used: Bools, evidence: tuple[EvidenceKind, ...]
) -> Heads:
    """Heads for the class `truth`, from the `used` threads. One that has no data scores 0."""
    features, thread = threads.features, threads.thread
    worded, known = np.diff(features.starts) > 0, ~np.isnan(features.traits).all(axis=1)
    sources = used[thread] & features.source
    replies = used[thread] & ~features.source & (threads.steps["n"] <= _REPLIES_READ)

    def examples(kind: EvidenceKind, posts: Bools) -> tuple[Ints, Bools, Floats] | None:
        rows = np.flatnonzero(posts)
        owners = thread[rows]
        if kind not in evidence or len(np.unique(truth[owners])) < 2:
            return None
        weights = balance(truth[owners], threads.event[owners], threads.weight[owners])
        return rows, truth[owners], weights

    source, source_bias = _fit_text(features, examples("source_text", sources & worded), _SOURCE_C)
    reply, reply_bias = _fit_text(features, examples("reply_text", replies & worded), _REPLY_C)
    return Heads(
        # Replies echo their source and far outnumber it, so they know more of its vocabulary.
        source_text=TextHead.of(source[:BUCKETS] + reply, source_bias + reply_bias),
        source_meaning=source[BUCKETS:].round(5),
        reply_text=TextHead.of(reply, reply_bias),
        source_author=_fit_author(features, examples("source_author", sources & known)),
        reply_author=_fit_author(features, examples("reply_authors", replies & known)),
    )


def stance_examples(threads: Threads, used: Bools) -> Bools:
    """The posts of the `used` threads that have both text and a stance."""
    features = threads.features
    return np.asarray(
        used[threads.thread] & (features.given_stance >= 0) & (np.diff(features.starts) > 0)
    )


def fit_stance(threads: Threads, used: Bools) -> StanceHeads:
    """Replies and source posts each keep the bundled heads, unless they have examples."""
    examples, source = stance_examples(threads, used), threads.features.source
    return StanceHeads.model_validate(
        {
            role: _fit_stances(threads.features, np.flatnonzero(posts))
            if posts.any()
            else getattr(RumourModel.bundled().stance, role)
            for role, posts in (("reply", examples & ~source), ("source", examples & source))
        }
    )


def _fit_stances(features: Features, rows: Ints) -> list[TextHead]:
    stances = features.given_stance[rows]
    present, counts = np.unique(stances), np.bincount(stances)
    weights, bias = np.zeros((len(STANCES), BUCKETS)), np.full(len(STANCES), _NEVER)
    bias[present] = 0
    if len(present) > 1:
        words = _unit_rows(_word_matrix(features, rows))
        columns = np.unique(words.indices)
        boost = counts[stances] ** -_RARE_STANCE_BOOST
        fitted = _logistic(words[:, columns], stances, boost / boost.mean(), C=_STANCE_C)
        scored = present[-len(fitted.coef_) :]  # Of two classes, only the second has a score.
        weights[np.ix_(scored, columns)], bias[scored] = fitted.coef_, fitted.intercept_
    return [TextHead.of(*head) for head in zip(weights, bias.tolist(), strict=True)]


def _fit_text(
    features: Features, examples: tuple[Ints, Bools, Floats] | None, c: float
) -> tuple[Floats, float]:
    """The weights of the buckets, then of any encoder's vector, and the bias.

    A logistic regression that shrinks a word less, the more unevenly the classes use it.
    """
    if examples is None:
        return np.zeros(BUCKETS), 0.0
    rows, truth, weights = examples
    words = _word_matrix(features, rows)
    uses = [words.T @ (weights * members) + 3 for members in (truth, ~truth)]
    scale = np.sqrt(np.abs(np.log(uses[0] / uses[1] * uses[1].sum() / uses[0].sum())))
    design = _unit_rows(words) @ sparse.diags_array(scale)
    if rows[0] in features.meanings:
        meanings = np.array([features.meanings[row] for row in rows.tolist()])
        design = sparse.hstack([design, meanings * _MEANING_SCALE], format="csr")
        scale = np.append(scale, np.full(meanings.shape[1], _MEANING_SCALE))
    fitted = _logistic(design, truth, weights, C=c, solver="liblinear", dual=True, tol=0.01)
    return fitted.coef_[0] * scale, float(fitted.intercept_[0])


def _fit_author(features: Features, examples: tuple[Ints, Bools, Floats] | None) -> AuthorHead:
    if examples is None:
        return AuthorHead()
    rows, truth, weights = examples
    traits = np.ma.masked_invalid(features.traits[rows])
    centre = np.ma.filled(np.ma.average(traits, axis=0, weights=weights), 0)
    centred = np.ma.filled(traits - centre, 0)
    fitted = _logistic(centred, truth, weights, C=_AUTHOR_C, fit_intercept=False)
    return AuthorHead(centre=centre, weights=fitted.coef_[0])


def _word_matrix(features: Features, rows: Ints) -> Any:
    indices = (features.buckets.astype(np.int32), features.starts.astype(np.int32))
    shape = (len(features.source), BUCKETS)
    return sparse.csr_array((np.ones(len(features.buckets)), *indices), shape=shape)[rows]


def _unit_rows(words: Any) -> Any:
    return sparse.diags_array(np.diff(words.indptr) ** -0.5, format="csr") @ words


def _logistic(design: Any, classes: Any, weights: Floats, **options: Any) -> Any:
    with warnings.catch_warnings():
        # A head that stops short is still usable: held-out threads decide what it is worth.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return LogisticRegression(random_state=0, **options).fit(design, classes, weights)
