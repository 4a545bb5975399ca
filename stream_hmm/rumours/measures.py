"""Scores of predictions against the truth, with a weight for each thread."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from stream_hmm.arrays import Bools, Floats, Ints
from stream_hmm.rumours.posts import STANCES
from stream_hmm.rumours.threads import Threads

Measures = dict[str, float | None]
CALIBRATION_BINS = 10
_RESAMPLES = 500


def share(hits: Bools, among: Bools, weights: Floats) -> float | None:
    total = weights @ among
    return float(weights @ (hits & among) / total) if total else None


def f1(truth: Bools, said: Bools, weights: Floats) -> float:
    both = weights @ truth + weights @ said
    return float(2 * (weights @ (truth & said)) / both) if both else 0.0


def macro_f1(truth: Any, said: Any, weights: Floats, classes: Sequence[object]) -> float:
    return float(np.mean([f1(truth == each, said == each, weights) for each in classes]))


def auc(truth: Bools, scores: Floats, weights: Floats) -> float | None:
    """The chance that a positive outranks a negative, with half for a tie."""
    ranks = np.unique(scores, return_inverse=True)[1]
    positive, negative = np.bincount(ranks, weights * truth), np.bincount(ranks, weights * ~truth)
    pairs = positive.sum() * negative.sum()
    return float(positive @ (negative.cumsum() - negative / 2) / pairs) if pairs else None


def calibration_bins(probabilities: Floats) -> Ints:
    return np.minimum((probabilities * CALIBRATION_BINS).astype(np.int64), CALIBRATION_BINS - 1)


def calibration_error(truth: Bools, probabilities: Floats, weights: Floats) -> float:
    """The mean gap between the probability and the share of positives, over ten equal bins."""
    gaps = np.bincount(calibration_bins(probabilities), weights * (probabilities - truth))
    return float(np.abs(gaps).sum() / weights.sum())


def detection(truth: Bools, flagged: Bools, scores: Floats, weights: Floats) -> Measures:
    return {
        "precision": share(truth, flagged, weights),
        "recall": share(flagged, truth, weights),
        "f1": f1(truth, flagged, weights),
        "macro_f1": macro_f1(truth, flagged, weights, (False, True)),
        "auc": auc(truth, scores, weights),
        "false_positive_rate": share(flagged, ~truth, weights),
    }


def intervals(
    truth: Bools, flagged: Bools, scores: Floats, weights: Floats
) -> dict[str, tuple[float, float]]:
    """The central 95% of each detection measure, over threads drawn with replacement."""
    rng, size = np.random.default_rng(0), len(truth)
    draws = [
        detection(truth, flagged, scores, weights * np.bincount(drawn, minlength=size))
        for drawn in (rng.integers(size, size=size) for _ in range(_RESAMPLES))
    ]
    known = {name: [v for draw in draws if (v := draw[name]) is not None] for name in draws[0]}
    return {
        name: tuple(np.quantile(values, [0.025, 0.975]).tolist())
        for name, values in known.items()
        if values
    }


def stance_count_baseline(
    threads: Threads, stance: Ints, posts: int | None, classes: Ints, used: Bools
) -> Floats:
    """Class probabilities (threads, classes) from each stance's share of the first posts.

    A logistic regression, fitted to the `used` threads, in which every class counts alike.
    """
    early = (stance >= 0) & (threads.steps["n"] <= (posts or np.inf))
    counts = np.zeros((len(threads), len(STANCES)))
    np.add.at(counts, (threads.thread[early], stance[early]), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    fitted = LogisticRegression(class_weight="balanced")
    fitted.fit(shares[used], classes[used], threads.weight[used])
    return np.asarray(fitted.predict_proba(shares))
