"""The tables that say how well stances and veracity are judged."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from stream_hmm.arrays import Bools
from stream_hmm.rumours import measures
from stream_hmm.rumours.flag_report import Rows, horizons
from stream_hmm.rumours.heads import stance_examples
from stream_hmm.rumours.holdout import Trial
from stream_hmm.rumours.outputs import VERDICTS
from stream_hmm.rumours.posts import STANCES, VERACITIES
from stream_hmm.rumours.settings import RumourSettings
from stream_hmm.rumours.threads import Threads
from stream_hmm.stream.report import Table

_NAMES = np.array([*VERACITIES, ""])


def stance_rows(threads: Threads, trials: Sequence[Trial]) -> Rows:
    """Stances read from text, against the given ones."""
    tested = [stance_examples(threads, trial.tested) for trial in trials]
    truth = np.concatenate([threads.features.given_stance[posts] for posts in tested])
    if not len(truth):
        return []
    read = np.concatenate([t.read_stance[posts] for t, posts in zip(trials, tested, strict=True)])
    commonest = np.bincount(truth).argmax()
    systems = {"stream-hmm": read, f"always {STANCES[commonest]}": np.full(len(truth), commonest)}
    return [
        {
            "system": system,
            "posts": len(truth),
            "accuracy": float(np.mean(said == truth)),
            "macro_f1": measures.macro_f1(truth, said, np.ones(len(truth)), range(len(STANCES))),
        }
        for system, said in systems.items()
    ]


class VeracityReport:
    """A forced choice on every tested rumour, with no class favoured for being common."""

    def __init__(self, threads: Threads, trials: Sequence[Trial], settings: RumourSettings) -> None:
        names = _NAMES[threads.veracity]
        if any(t.model.veracity and "not_true" in t.model.veracity.classes for t in trials):
            names = np.where(np.isin(names, ("false", "unverified")), "not_true", names)
        long = (threads.veracity >= 0) & (threads.length >= settings.training.shortest_thread)
        self._threads, self._truth, self._scored = threads, names, np.zeros(len(threads), bool)
        self._said: dict[tuple[str, int | str], Any] = {}
        for trial in trials:
            if trial.model.veracity:
                self._scored |= trial.tested & long
                for place, said in _guesses(threads, trial, names, settings).items():
                    self._said[place] = np.where(trial.tested, said, self._said.get(place, ""))

    def tables(self) -> dict[str, Table]:
        if not self._scored.any():
            return {}
        pooled: Rows = [
            {"system": system, "posts": posts, **self._measure(said, self._scored)}
            for (system, posts), said in self._said.items()
        ]
        pooled.sort(key=lambda row: row["system"] != "stream-hmm")
        events, ours = self._threads.event_names, self._said["stream-hmm", "all"]
        by_event: Rows = [
            {"event": event, **self._measure(ours, self._scored & (events == event))}
            for event in np.unique(events[self._scored]).tolist()
        ]
        return {
            "veracity": Table("Veracity of rumours, as a forced choice", pooled),
            "veracity_by_event": Table("Veracity in each event, on whole threads", by_event),
        }

    def _measure(self, guesses: Any, among: Bools) -> measures.Measures:
        truth, said, weight = self._truth[among], guesses[among], self._threads.weight[among]
        return {
            "threads": len(truth),
            "accuracy": float(np.average(said == truth, weights=weight)),
            "macro_f1": measures.macro_f1(truth, said, weight, np.unique(truth).tolist()),
            "precision_true": measures.share(truth == "true", said == "true", weight),
            "recall_true": measures.share(said == "true", truth == "true", weight),
            "f1_true": measures.f1(truth == "true", said == "true", weight),
        }


def _guesses(
    threads: Threads, trial: Trial, names: Any, settings: RumourSettings
) -> dict[tuple[str, int | str], Any]:
    """Each system's class for every thread, after each number of posts."""
    assert trial.model.veracity
    classes = np.array(trial.model.veracity.classes)
    priors = [each.filter.prior for each in trial.model.veracity.classifiers]
    codes = (names[:, None] == classes).argmax(axis=1)
    used = ~trial.tested & np.isin(names, classes)
    guesses = {}
    for name, posts in horizons(settings).items():
        evidence = trial.log_odds[threads.rows_at(posts), 1:] - priors
        best = evidence.argmax(axis=1) if len(classes) > 2 else (evidence[:, 0] < 0).astype(int)
        counted = measures.stance_count_baseline(threads, trial.stance, posts, codes, used)
        guesses["stream-hmm", name] = classes[best]
        guesses["stance counts", name] = classes[counted.argmax(axis=1)]
    majority = classes[np.bincount(codes[used]).argmax()]
    return guesses | {
        ("majority in training", "any"): np.full(len(threads), majority),
        ("always true", "any"): np.full(len(threads), "true"),
        ("at random", "any"): np.random.default_rng(0).choice(classes, len(threads)),
    }


def verdict_rows(threads: Threads, trials: Sequence[Trial]) -> Rows:
    """The verdicts that the monitor gave, of which any on a wrongly flagged thread is wrong."""
    flagged = sum(len(trial.outputs["flag"]) for trial in trials)
    if not flagged or not any(trial.model.veracity for trial in trials):
        return []
    given: set[tuple[str, str]] = set()
    for trial in trials:
        if len(said := trial.outputs["veracity"]):
            given |= set(said.select("thread_id", "veracity").drop_nulls().rows())
    labels = threads.labels.filter(pl.col("veracity").is_not_null() | ~pl.col("is_rumour"))
    truths = dict(labels.select("thread_id", "veracity").rows())
    classes = {name for t in trials if t.model.veracity for name in t.model.veracity.classes}
    rows: Rows = []
    for name in (*filter(classes.__contains__, VERDICTS), "any"):
        chosen = [(thread, said) for thread, said in given if name in (said, "any")]
        right = [_agrees(said, truths[thread]) for thread, said in chosen if thread in truths]
        count = len({thread for thread, _ in chosen})
        rows.append(
            {
                "verdict": name,
                "threads": count,
                "share_of_flagged": count / flagged,
                "right": float(np.mean(right)) if right else None,
            }
        )
    return rows


def _agrees(verdict: str, veracity: str | None) -> bool:
    return verdict == veracity or (verdict == "not_true" and veracity in ("false", "unverified"))
