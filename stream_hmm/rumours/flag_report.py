"""The tables that say how good the flags are."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from stream_hmm.arrays import Bools, Floats
from stream_hmm.errors import InputError
from stream_hmm.rumours import measures
from stream_hmm.rumours.holdout import Trial
from stream_hmm.rumours.measures import share
from stream_hmm.rumours.settings import RumourSettings
from stream_hmm.rumours.threads import Threads
from stream_hmm.rumours.thresholds import choose_threshold, precision_at
from stream_hmm.stream.report import Cell, Table

Rows = list[dict[str, Cell]]
_LENGTHS = (1, 5, 10, 20, 50)
_POINTS: dict[str, dict[str, object]] = {
    "balanced": {"threshold": "balanced", "precision": None},
    "high_recall": {"threshold": "high_recall", "precision": None},
    "precision = 0.8": {"threshold": "balanced", "precision": 0.8},
}


def horizons(settings: RumourSettings) -> dict[int | str, int | None]:
    """The numbers of posts after which threads are scored, by name."""
    first = settings.min_posts
    return {first: first, max(first, 10): max(first, 10), "all": None}


class FlagReport:
    """Every array here has a row for each tested thread that is long enough to be scored."""

    def __init__(self, threads: Threads, trials: Sequence[Trial], settings: RumourSettings) -> None:
        self._threads, self._trials, self._settings = threads, trials, settings
        self._long = threads.length >= settings.training.shortest_thread
        self._truth = self._pool(lambda _: threads.is_rumour)
        self._weight = self._pool(lambda _: threads.weight)
        self._length = self._pool(lambda _: threads.length)
        self._first = settings.min_posts
        self._flag_n = self._pool(self._flag_posts)
        self._log_odds = {posts: self._monitor_odds(posts) for posts in horizons(settings).values()}

    def tables(self) -> dict[str, Table]:
        at = f"at {self._first} posts"
        return {
            "detection": Table("Threads flagged within so many posts", self._detection()),
            "intervals": Table("95% bootstrap intervals, over threads", self._intervals()),
            "by_event": Table("Each event", self._by_event()),
            "thresholds": Table(f"Thresholds chosen in training, {at}", self._thresholds()),
            "calibration": Table(f"Calibration {at}", self._calibration()),
            "by_length": Table("False flags by thread length", self._by_length()),
            "time_to_flag": Table("Time to flag a rumour", self._time_to_flag()),
            "ablation": Table("What each part adds, by the score at that post", self._ablation()),
        }

    def _pool(self, of: Callable[[Trial], Any]) -> Any:
        return np.concatenate([of(trial)[trial.tested & self._long] for trial in self._trials])

    def _per_thread(self, outputs: pl.DataFrame, column: str) -> Floats:
        if outputs.is_empty():
            return np.full(len(self._threads), np.nan)
        joined = self._threads.labels.join(outputs, "thread_id", "left", maintain_order="left")
        return joined[column].cast(pl.Float64).to_numpy()

    def _flag_posts(self, trial: Trial) -> Floats:
        return self._per_thread(trial.outputs["flag"], "n")

    def _monitor_odds(self, posts: int | None) -> Any:
        def last_score(trial: Trial) -> Floats:
            early = trial.outputs["score"].filter(pl.col("n") <= (posts or np.inf))
            return self._per_thread(early.unique("thread_id", keep="last"), "log_odds")

        return self._pool(last_score)

    def _flagged(self, posts: int | None) -> Bools:
        return np.asarray(self._flag_n <= (posts or np.inf))

    def _measure(self, flagged: Bools, scores: Floats, among: Any = ...) -> measures.Measures:
        return measures.detection(
            self._truth[among], flagged[among], scores[among], self._weight[among]
        )

    def _detection(self) -> Rows:
        rows: Rows = []
        for name, posts in horizons(self._settings).items():
            scores = self._log_odds[posts]
            error = measures.calibration_error(self._truth, expit(scores), self._weight)
            ours = self._measure(self._flagged(posts), scores) | {"calibration_error": error}
            rows.append({"system": "stream-hmm", "posts": name, **ours})
        for name, posts in horizons(self._settings).items():
            counted = self._stance_counts(posts)
            theirs = self._measure(counted > 0.5, counted) | {"calibration_error": None}
            rows.append({"system": "stance counts", "posts": name, **theirs})
        ones = np.ones(len(self._truth))
        trivial = self._measure(ones > 0, ones) | {"calibration_error": None}
        return [*rows, {"system": "always rumour", "posts": "any", **trivial}]

    def _stance_counts(self, posts: int | None) -> Any:
        classes = self._threads.is_rumour.astype(np.int64)
        return self._pool(
            lambda trial: measures.stance_count_baseline(
                self._threads, trial.stance, posts, classes, ~trial.tested
            )[:, 1]
        )

    def _intervals(self) -> Rows:
        return [
            {"posts": name, "measure": measure, "low": low, "high": high}
            for name, posts in horizons(self._settings).items()
            for measure, (low, high) in measures.intervals(
                self._truth, self._flagged(posts), self._log_odds[posts], self._weight
            ).items()
            if measure in ("f1", "macro_f1", "auc")
        ]

    def _by_event(self) -> Rows:
        events, rows = self._pool(lambda _: self._threads.event_names), []
        for event in np.unique(events).tolist():
            among = events == event
            trivial = measures.f1(self._truth & among, among, self._weight)
            for name, posts in horizons(self._settings).items():
                ours = self._measure(self._flagged(posts), self._log_odds[posts], among)
                where = {"event": event, "threads": int(among.sum()), "posts": name}
                rows.append({**where, **ours, "always_rumour_f1": trivial})
        return rows

    def _thresholds(self) -> Rows:
        rows: Rows = []
        scores = self._log_odds[self._first]
        for name, changes in _POINTS.items():
            with suppress(InputError):  # Some model cannot reach that precision.
                bars = self._bars(self._settings.model_copy(update=changes))
                ours = self._measure((scores >= bars) & (self._length >= self._first), scores)
                rates = (ours["recall"] or 0, ours["false_positive_rate"] or 0)
                rarer = {f"precision_at_{n}_percent": precision_at(n / 100, *rates) for n in (1, 5)}
                del ours["auc"]
                rows.append({"setting": name, **ours, **rarer})
        return rows

    def _bars(self, settings: RumourSettings) -> Any:
        size = len(self._threads)
        return self._pool(
            lambda trial: np.full(size, choose_threshold(trial.model.detector, settings).log_odds)
        )

    def _calibration(self) -> Rows:
        p_rumour = expit(self._log_odds[self._first])
        bins = measures.calibration_bins(p_rumour)
        return [
            {
                "from": index / measures.CALIBRATION_BINS,
                "threads": int((bins == index).sum()),
                "mean_p_rumour": float(
                    np.average(p_rumour, weights=self._weight * (bins == index))
                ),
                "rumours": share(self._truth, bins == index, self._weight),
            }
            for index in np.unique(bins).tolist()
        ]

    def _by_length(self) -> Rows:
        rows: Rows = []
        for low, high in pairwise((*_LENGTHS, np.inf)):
            sized = (self._length >= low) & (self._length < high)
            if (others := sized & ~self._truth).any():
                rows.append(
                    {
                        "length": f"{low} to {high - 1}" if high < np.inf else f"{low} or more",
                        "non_rumours": int(others.sum()),
                        "at_first_check": share(self._flagged(self._first), others, self._weight),
                        "ever": share(self._flagged(None), others, self._weight),
                        "recall": share(self._flagged(None), sized & self._truth, self._weight),
                    }
                )
        return rows

    def _time_to_flag(self) -> Rows:
        threads, caught = self._threads, self._truth & self._flagged(None)
        if not caught.any():
            return []
        ages = threads.steps["age_s"][np.argsort(threads.thread, kind="stable")]
        starts = self._pool(lambda _: threads.length.cumsum() - threads.length)[caught]
        posts = self._flag_n[caught].astype(np.int64)
        return [
            {
                "share_of_flags": part,
                "posts": int(np.quantile(posts, part, method="higher")),
                "minutes": float(np.quantile(ages[starts + posts - 1], part) / 60),
            }
            for part in (0.1, 0.5, 0.9)
        ]

    def _ablation(self) -> Rows:
        return [
            {"model": variant, "posts": name, **self._ablated(variant, posts)}
            for variant in ("whole model", *self._trials[0].ablations)
            for name, posts in horizons(self._settings).items()
        ]

    def _ablated(self, variant: str, posts: int | None) -> measures.Measures:
        def parts(trial: Trial) -> tuple[Floats, float]:
            whole = (trial.log_odds[:, 0], trial.model.detector.balanced.log_odds)
            return trial.ablations.get(variant, whole)

        rows = self._threads.rows_at(posts)
        scores = self._pool(lambda trial: parts(trial)[0][rows])
        flagged = self._pool(lambda trial: parts(trial)[0][rows] >= parts(trial)[1])
        ours = self._measure(flagged, scores)
        return {name: ours[name] for name in ("f1", "macro_f1", "auc")}
