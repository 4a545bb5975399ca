"""Fitting a class's hidden Markov models, and weighing their evidence on held-out threads."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from stream_hmm import hmm
from stream_hmm.arrays import Bools, Floats, Ints
from stream_hmm.rumours.filtering import Filters
from stream_hmm.rumours.heads import balance
from stream_hmm.rumours.model import CHANNELS, ClassFilter
from stream_hmm.rumours.posts import STANCES
from stream_hmm.rumours.reading import Readings
from stream_hmm.rumours.settings import EVIDENCE_KINDS, SOURCE_KINDS, RumourTraining
from stream_hmm.rumours.threads import Threads

_POSTS_FITTED = 20
_LIMIT, _SOURCE_LIMIT = 3.0, 4.0
_FADE_POSTS = 8.0
_RIDGE, _TIE = 1.0, 300.0
_IN_HMM = ~np.isin(EVIDENCE_KINDS, SOURCE_KINDS)
_PRIOR = hmm.Prior(start=0.5, transition=0.5, emission=0.5, density=2.0)


@dataclass(frozen=True)
class Task:
    """One class against the rest. `folds` is -1 for a thread that takes no part.

    `readings` has one column, and each post's come from heads that never saw its fold.
    """

    threads: Threads
    truth: Bools
    folds: Ints
    readings: Readings
    centre: float
    """What was taken from the scores of the sources' text."""
    drift: float
    """An offset in held-out log-odds up to this size is taken for chance, and is not undone."""


def fit_filter(task: Task, training: RumourTraining, min_posts: int) -> tuple[ClassFilter, Floats]:
    """The filter, and each thread's held-out log-odds at `min_posts`."""
    threads, used = task.threads, task.folds >= 0
    whole = _fit_pair(task, used, training)
    checks = [threads.rows_at(min_posts), threads.rows_at(None)]
    evidence = np.zeros((len(checks), len(threads), len(EVIDENCE_KINDS)))
    for fold in np.unique(task.folds[used]):
        held = task.folds == fold
        pair = _fit_pair(task, used & ~held, training)
        parts = Filters([pair]).run(threads.steps, task.readings).parts
        evidence[:, held] = [parts[rows[held], 1:] for rows in checks]
    if not training.calibrate:
        return whole, evidence[0].sum(axis=1)

    truth, weight = task.truth[used], threads.weight[used]
    slopes = _slopes(evidence[:, used], truth, balance(truth, threads.event[used], weight))
    weights = dict(zip(EVIDENCE_KINDS, slopes.tolist(), strict=True))
    evened = threads.event_weights(used)
    held_out = _intercept(evidence[0, used] @ slopes, truth, evened)
    plain = special.logit(np.average(truth, weights=evened)) + weights["source_text"] * task.centre
    prior = held_out - float(np.clip(held_out - plain, -task.drift, task.drift))
    fitted = whole.model_copy(update={"prior": prior, "weights": weights})
    return fitted, evidence[0] @ slopes + prior


def _fit_pair(task: Task, used: Bools, training: RumourTraining) -> ClassFilter:
    """A model for each side, with every kind of evidence at face value."""
    threads, weight = task.threads, task.threads.weight.copy()
    both = len(np.unique(task.truth[used])) == 2
    if both and training.calibrate:
        weight[used] = balance(task.truth[used], threads.event[used], weight[used])
    sides = [_observations(task, used & (task.truth == side), training) for side in (True, False)]
    # What one side never shows cannot be compared, so neither model takes it in.
    valued = [name for name in CHANNELS if all(_has_values(side[0][name]) for side in sides)]
    form = _template(valued, training)
    models = [form, form]
    if all(len(owners) for _, owners in sides):
        models = [_fit_hmm(form, *side, weight, training) for side in sides]
    return ClassFilter(
        positive=models[0],
        negative=models[1],
        stances=training.stances,
        time=training.time,
        prior=0,
        weights=dict.fromkeys(training.evidence, 1.0),
        limit=_LIMIT if training.calibrate else None,
        fade_posts=_FADE_POSTS if training.calibrate else None,
        source_limit=_SOURCE_LIMIT if training.calibrate else None,
    )


def _observations(task: Task, used: Bools, training: RumourTraining) -> tuple[dict[str, Any], Ints]:
    """The early posts of the `used` threads by channel, thread after thread, and whose they are."""
    threads, readings, steps = task.threads, task.readings, task.threads.steps
    counted = np.isin(readings.stance, [-1, *map(STANCES.index, training.stances)])
    rows = np.flatnonzero(used[threads.thread] & counted & (steps["n"] <= _POSTS_FITTED))
    rows = rows[np.argsort(threads.thread[rows], kind="stable")]
    stance, reply = readings.stance[rows], ~readings.source[rows]
    seconds = steps["age_s" if training.time == "since_source" else "gap_s"][rows]
    timed = reply & (steps["n"][rows] > 1) & (stance >= 0)
    channels = {
        "stance": (stance, np.where(timed, seconds, np.nan)),
        "reply_text": (None, np.where(reply, readings.text[rows, 0], np.nan)),
        "reply_authors": (None, np.where(reply, readings.author[rows, 0], np.nan)),
    }
    return channels, threads.thread[rows]


def _has_values(channel: tuple[Any, Floats]) -> bool:
    values = channel[1][~np.isnan(channel[1])]
    return len(values) > 1 and bool(np.ptp(values) > 0)


def _template(valued: list[str], training: RumourTraining) -> hmm.HMM:
    timed = "stance" in valued and "timing" in training.evidence
    density = hmm.LogNormal() if training.time_density == "lognormal" else hmm.Exponential()
    scores = [name for name in CHANNELS[1:] if name in valued and name in training.evidence]
    return hmm.template(
        training.states,
        {"stance": hmm.Spaces(STANCES, density if timed else None)}
        | dict.fromkeys(scores, hmm.Spaces(density=hmm.Gaussian())),
    )


def _fit_hmm(
    form: hmm.HMM, channels: dict[str, Any], owners: Ints, weight: Floats, training: RumourTraining
) -> hmm.HMM:
    observations = {name: channels[name][1] for name in form.channels}
    timed = bool(form.channels["stance"].densities)
    observations["stance"] = channels["stance"] if timed else channels["stance"][0]
    members, lengths = np.unique(owners, return_counts=True)
    return hmm.fit(
        form,
        observations,
        lengths,
        weights=weight[members] / weight[members].mean(),
        prior=_PRIOR,
        restarts=training.restarts if training.states > 1 else 1,
        iterations=training.iterations,
        seed=training.seed,
    ).model


def _slopes(evidence: Floats, truth: Bools, weights: Floats) -> Floats:
    """Logistic weights for `evidence` (checks, threads, kinds), none of them negative.

    Evidence that points the wrong way on held-out threads is noise, not a signal to be reversed.
    The channels are parts of one likelihood ratio, so their weights are drawn together.
    """
    checks, kinds = len(evidence), evidence.shape[2]
    design = np.column_stack([evidence.reshape(-1, kinds), np.ones(checks * len(truth))])
    target = np.tile(truth, checks)
    # A lopsided sample knows little more than its smaller class does.
    worth = np.tile(weights, checks) / checks * 4 * truth.mean() * (1 - truth.mean())

    tied = np.append(evidence.any(axis=(0, 1)) & _IN_HMM, False).astype(float)
    spread = np.diag(tied) - np.outer(tied, tied) / max(tied.sum(), 1)
    penalty = _RIDGE * np.eye(kinds + 1) + _TIE * spread

    def loss(theta: Floats) -> tuple[float, Floats]:
        log_odds = design @ theta
        misfit = worth @ (np.logaddexp(0, log_odds) - target * log_odds)
        gradient = design.T @ (worth * (special.expit(log_odds) - target))
        return misfit + theta @ penalty @ theta / 2, gradient + penalty @ theta

    bounds = [(0, None)] * kinds + [(None, None)]
    return np.asarray(optimize.minimize(loss, np.zeros(kinds + 1), jac=True, bounds=bounds).x[:-1])


def _intercept(log_odds: Floats, truth: Bools, weights: Floats) -> float:
    """The prior at which the probabilities add up to the number of positives."""
    reach = np.abs(log_odds).max() + 50
    return float(
        optimize.brentq(lambda b: weights @ (special.expit(log_odds + b) - truth), -reach, reach)
    )
