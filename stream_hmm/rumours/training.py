"""Training the rumour model on labelled threads."""

from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from stream_hmm.arrays import Bools
from stream_hmm.errors import InputError
from stream_hmm.rumours.encoder import load_encoder
from stream_hmm.rumours.heads import fit_heads, fit_stance, stance_examples
from stream_hmm.rumours.model import (
    Classifier,
    Detector,
    EncoderStamp,
    Heads,
    RumourModel,
    StanceHeads,
    VeracityModel,
)
from stream_hmm.rumours.outputs import Verdict
from stream_hmm.rumours.posts import VERACITIES
from stream_hmm.rumours.reading import Reader, Readings
from stream_hmm.rumours.settings import EvidenceKind, RumourSettings, RumourTraining
from stream_hmm.rumours.stacking import Task, fit_filter
from stream_hmm.rumours.threads import Threads, gather
from stream_hmm.rumours.thresholds import balanced_point, expit, precision_at, trace_curve
from stream_hmm.stream.report import Progress, Report, Table, no_progress

FEWEST_THREADS = 2
"""Of a class. With fewer, none could be held out."""
# Each topic offsets the detector's log-odds, and the mean of a few says little of the next.
_TOPIC_DRIFT = 1.0


def train(
    events: pl.DataFrame, settings: RumourSettings, progress: Progress = no_progress
) -> tuple[RumourModel, Report]:
    """Fit a model to posts in time order. Threads without a label are left out."""
    if settings.training.normalise_time:
        raise InputError("normalise_time needs each thread's end, so only evaluate can use it")
    threads = gather(events, settings, progress)
    with threadpool_limits(1):  # BLAS threads slow these small fits, and change their last digits.
        trainer = Trainer(threads, np.ones(len(threads), bool), settings, progress)
        model = trainer.model()
    return model, Report(_tables(model, threads), trainer.notes())


def verdict_classes(veracity: Any, binary: bool) -> dict[Verdict, Bools]:
    """The members of each class that has enough. No class with unverified claims is `false`."""
    members: dict[Verdict, Bools] = {name: veracity == code for code, name in enumerate(VERACITIES)}
    if binary and members["unverified"].any():
        members = {"true": members["true"], "not_true": members["false"] | members["unverified"]}
    return {name: each for name, each in members.items() if each.sum() >= FEWEST_THREADS}


class Trainer:
    """Fits a model to the `used` threads.

    Each stage learns from the held-out results of the stage before: heads read posts, hidden Markov
    models follow those readings, and a logistic regression weighs what the models make of them.
    """

    def __init__(
        self,
        threads: Threads,
        used: Bools,
        settings: RumourSettings,
        progress: Progress = no_progress,
    ) -> None:
        self._threads, self._used, self._settings = threads, used, settings
        self._progress = progress
        self._folds, self._cut_by = threads.folds(used)
        self._rumours = int(threads.is_rumour[used].sum())
        self._others = int(used.sum()) - self._rumours
        self.detects = min(self._rumours, self._others) >= FEWEST_THREADS
        binary = settings.training.veracity == "binary"
        classes = verdict_classes(np.where(used, threads.veracity, -1), binary)
        self._classes = classes if len(classes) > 1 else {}
        self._stances = int(stance_examples(threads, used).sum())
        if not self.detects and (self._others or not (self._classes or self._stances)):
            raise InputError(
                f"training needs at least {FEWEST_THREADS} rumours and {FEWEST_THREADS} other "
                f"threads, but has {self._rumours} and {self._others}"
            )
        self._stance = fit_stance(threads, used)
        self._fold_stances: dict[int, StanceHeads] = {
            fold: fit_stance(threads, used & (self._folds != fold))
            for fold in np.unique(self._folds[used]).tolist()
        }
        self._detection: tuple[Heads, Task] | None = None

    def model(self) -> RumourModel:
        name, steps = self._settings.encoder, 1 + {0: 0, 2: 1, 3: 3}[len(self._classes)]
        stamp = EncoderStamp(name=name, signature=load_encoder(name).signature) if name else None
        self._progress("Training", 0, steps)
        training = self._settings.training
        detector = self.detector(training) if self.detects else RumourModel.bundled().detector
        judged = np.any(list(self._classes.values()), axis=0)
        judges: list[Classifier] = []
        for members in list(self._classes.values())[: steps - 1]:
            self._progress("Training", 1 + len(judges), steps)
            judges.append(self._judge(members, judged))
        self._progress("Training", steps, steps)
        veracity = VeracityModel(classes=[*self._classes], classifiers=judges) if judges else None
        return RumourModel(encoder=stamp, detector=detector, veracity=veracity, stance=self._stance)

    def detector(self, training: RumourTraining) -> Detector:
        """`training` may drop evidence for an ablation, but the heads are fitted only once."""
        threads, settings = self._threads, self._settings
        if self._detection is None:
            drift = _TOPIC_DRIFT if self._cut_by == "event" else 0
            evidence = settings.training.evidence
            self._detection = self._read(threads.is_rumour, self._used, evidence, drift)
        heads, task = self._detection
        fitted, log_odds = fit_filter(task, training, settings.min_posts)
        checked = self._used & (threads.length >= settings.min_posts)
        if len(np.unique(threads.is_rumour[checked])) < 2:
            checked = self._used
        truth, weight = threads.is_rumour[checked], threads.event_weights(checked)
        curve = trace_curve(log_odds[checked], truth, weight)
        base_rate = float(np.average(truth, weights=weight))
        # By default, a thread of which nothing is known must not be flagged.
        earned = [point for point in curve if point.log_odds > fitted.prior]
        return Detector(
            heads=heads,
            filter=fitted,
            base_rate=base_rate if training.calibrate else 0.5,
            balanced=balanced_point(earned or curve, base_rate),
            curve=curve,
        )

    def notes(self) -> list[str]:
        notes = [f"Weights and thresholds come from threads held out by {self._cut_by}."]
        if self._threads.unlabelled:
            notes.append(f"Left out {self._threads.unlabelled:,} threads with no label or weight.")
        if not self.detects:
            notes.append("Every thread is a rumour, so the bundled detector is kept.")
        elif min(self._rumours, self._others) < 30:
            notes.append("One class has under 30 threads, so probabilities will be rough.")
        if not self._stances:
            notes.append("No post has both text and a stance, so the bundled stance model is kept.")
        if not self._classes:
            notes.append("Too few rumours have a veracity, so the model gives no verdicts.")
        return notes

    def _judge(self, members: Bools, judged: Bools) -> Classifier:
        """Replies speak to veracity through stance and timing alone: their words name a story."""
        training = self._settings.training
        evidence = tuple(kind for kind in training.evidence if not kind.startswith("reply_"))
        heads, task = self._read(members, judged, evidence)
        narrowed = training.model_copy(update={"evidence": evidence})
        return Classifier(
            heads=heads, filter=fit_filter(task, narrowed, self._settings.min_posts)[0]
        )

    def _read(
        self, truth: Bools, used: Bools, evidence: tuple[EvidenceKind, ...], drift: float = 0
    ) -> tuple[Heads, Task]:
        """Heads for a class, and each post as read by heads that never saw its fold."""
        threads = self._threads
        posts = len(threads.thread)
        text, author = np.zeros((posts, 1)), np.zeros((posts, 1))
        readings = Readings(threads.features.source, np.full(posts, -1), text, author)
        for fold, stance in self._fold_stances.items():
            heads = fit_heads(threads, truth, used & (self._folds != fold), evidence)
            read = Reader(stance, [heads]).read(threads.features, self._settings.use_given_stance)
            held = self._folds[threads.thread] == fold
            readings.stance[held] = read.stance[held]
            text[held], author[held] = read.text[held], read.author[held]
        heads, centre = _centred(
            fit_heads(threads, truth, used, evidence),
            readings,
            truth[threads.thread],
            used[threads.thread],
        )
        return heads, Task(threads, truth, np.where(used, self._folds, -1), readings, centre, drift)


def _centred(heads: Heads, readings: Readings, truth: Bools, used: Bools) -> tuple[Heads, float]:
    """Move the source's score, in the heads and the readings, to be 0 midway between the classes.

    On an unseen topic scores drift. Left to the prior, that drift would also count in threads
    whose source is missing. `truth` and `used` have a row a post.
    """
    text = readings.text[:, 0]
    scored = readings.source & ~np.isnan(text) & used
    sides = [text[scored & (truth == side)] for side in (True, False)]
    middle = float(np.mean([side.mean() if len(side) else 0 for side in sides]))
    text[scored] -= middle
    moved = heads.source_text.model_copy(update={"bias": heads.source_text.bias - middle})
    return heads.model_copy(update={"source_text": moved}), middle


def _tables(model: RumourModel, threads: Threads) -> dict[str, Table]:
    detector, point = model.detector, model.detector.balanced
    names = ("rumour", *(model.veracity.classes if model.veracity else ()))
    data = {
        "threads": len(threads),
        "rumours": int(threads.is_rumour.sum()),
        "posts": len(threads.thread),
        "with_stance": int((threads.features.given_stance >= 0).sum()),
        "with_veracity": int((threads.veracity >= 0).sum()),
    }
    threshold = {
        "threshold": expit(point.log_odds),
        "flag_rate": point.flag_rate,
        "precision": precision_at(detector.base_rate, point.recall, point.false_positive_rate),
        "recall": point.recall,
        "false_positive_rate": point.false_positive_rate,
    }
    weights: list[dict[str, Any]] = [
        {"class": name, "prior": each.filter.prior, **each.filter.model_dump()["weights"]}
        for name, each in zip(names, model.classifiers, strict=False)
    ]
    return {
        "data": Table("Training data", [{**data}]),
        "weights": Table("Weight of each kind of evidence", weights),
        "threshold": Table("The balanced threshold, on held-out threads", [{**threshold}]),
    }
