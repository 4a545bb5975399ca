"""Labelled threads, laid out for training and evaluation."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stream_hmm.arrays import Bools, Floats, Ints, Records
from stream_hmm.errors import InputError
from stream_hmm.rumours.encoder import load_encoder
from stream_hmm.rumours.posts import VERACITIES
from stream_hmm.rumours.reading import Features, extract
from stream_hmm.rumours.settings import RumourSettings
from stream_hmm.stream.admission import digest_ids
from stream_hmm.stream.events import EventFrame
from stream_hmm.stream.keys import KeyTable, Layout
from stream_hmm.stream.report import Progress

_LABELS = {
    "is_rumour": pl.Boolean,
    "veracity": pl.String,
    "event": pl.String,
    "split": pl.String,
    "weight": pl.Float64,
}
_FOLDS = 5
_SMALL_EVENT = 50


@dataclass(frozen=True)
class Threads:
    """`events`, `steps`, `features` and `thread` have a row a post; the others, a row a thread.

    Threads are numbered as they open. `veracity` indexes `VERACITIES`, with -1 for unknown.
    """

    events: pl.DataFrame
    steps: Records
    features: Features
    thread: Ints
    labels: pl.DataFrame
    is_rumour: Bools
    veracity: Ints
    event: Ints
    weight: Floats
    length: Ints
    unlabelled: int

    def __len__(self) -> int:
        return len(self.length)

    @property
    def event_names(self) -> NDArray[np.object_]:
        return self.labels["event"].fill_null("(none)").to_numpy()

    def rows_at(self, posts: int | None) -> Ints:
        """The row of each thread's post of that number, or of its last if it has fewer."""
        wanted = self.length if posts is None else np.minimum(self.length, posts)
        rows = np.flatnonzero(self.steps["n"] == wanted[self.thread])
        return rows[np.argsort(self.thread[rows])]

    def event_weights(self, used: Bools) -> Floats:
        """Weights under which large events count alike, as the next may resemble any of them."""
        sizes = np.bincount(self.event[used], self.weight[used])
        return np.asarray(self.weight[used] / (sizes[self.event[used]] + _SMALL_EVENT))

    def event_folds(self, used: Bools, most: int) -> Ints:
        """Deal whole events into at most `most` folds of like size; -1 for an unused thread."""
        counts = np.bincount(self.event[used], minlength=self.event.max() + 1)
        fold_of, sizes = np.zeros(len(counts), np.int64), np.zeros(most)
        for event in np.argsort(-counts, kind="stable"):
            fold_of[event] = sizes.argmin()
            sizes[fold_of[event]] += counts[event]
        return np.where(used, fold_of[self.event], -1)

    def folds(self, used: Bools) -> tuple[Ints, str]:
        """Each used thread's fold (-1 for the others), and what the folds are cut by.

        Whole events are held out where there are enough, so that held-out scores are those of an
        unseen topic. Otherwise each class is cut into spans of time.
        """
        folds = self.event_folds(used, _FOLDS)
        classes = [used & (self.is_rumour == value) for value in np.unique(self.is_rumour[used])]
        if all(len(np.unique(folds[members])) >= 3 for members in classes):
            return folds, "event"
        kinds = np.where(self.is_rumour, self.veracity + 2, 0)
        for kind in np.unique(kinds[used]):
            count = np.count_nonzero(used & (kinds == kind))
            folds[used & (kinds == kind)] = np.arange(count) * _FOLDS // count
        return folds, "time"


def gather(events: pl.DataFrame, settings: RumourSettings, progress: Progress) -> Threads:
    """The labelled threads in `events`, each up to its first long silence and without repeats."""
    labels = _labels(events)
    known = labels.filter(pl.col("is_rumour").is_not_null() & (pl.col("weight") > 0))
    if known.is_empty():
        raise InputError(
            "no thread is labelled: give posts is_rumour or veracity, or pass --labels FILE"
        )
    events = events.filter(pl.col("thread_id").is_in(known["thread_id"].implode()))
    events = events.unique(["thread_id", "id"], keep="first", maintain_order=True)
    steps = _admit(events, settings)
    first_life = events.select(pl.lit(pl.Series(steps["slot"])).alias("slot"), "thread_id").select(
        pl.col("slot") == pl.col("slot").first().over("thread_id")
    )["slot"]
    events, steps = events.filter(first_life), steps[first_life.to_numpy()]
    thread = events["thread_id"].replace_strict(known["thread_id"], range(len(known))).to_numpy()
    encoder = load_encoder(settings.encoder) if settings.encoder else None
    return Threads(
        events=events,
        steps=steps,
        features=extract(EventFrame(events), steps, encoder, progress),
        thread=thread,
        labels=known,
        is_rumour=known["is_rumour"].to_numpy(),
        veracity=EventFrame(known).codes("veracity", {v: i for i, v in enumerate(VERACITIES)}),
        event=known["event"].fill_null("").rank("dense").cast(pl.Int64).to_numpy() - 1,
        weight=known["weight"].to_numpy() / known["weight"].to_numpy().mean(),
        length=np.bincount(thread),
        unlabelled=len(labels) - len(known),
    )


def _labels(events: pl.DataFrame) -> pl.DataFrame:
    """A row a thread. A label may sit on any of its posts, and a veracity implies a rumour."""
    absent = [
        pl.lit(None, kind).alias(name) for name, kind in _LABELS.items() if name not in events
    ]
    named = pl.col("veracity", "event", "split")
    tidied = named.str.strip_chars().str.to_lowercase().replace("", None)
    posts = events.with_columns(absent).with_columns(tidied)
    threads = posts.group_by("thread_id", maintain_order=True)
    for name in ("is_rumour", "veracity"):
        torn = threads.agg(pl.col(name).drop_nulls().n_unique()).filter(pl.col(name) > 1)
        if len(torn):
            raise InputError(f"the posts of thread {torn[0, 0]!r} disagree on {name}")
    labels = threads.agg(pl.col(*_LABELS).drop_nulls().first())
    strange = labels.filter(~pl.col("veracity").is_in(VERACITIES))
    if len(strange):
        raise InputError(
            f"thread {strange[0, 0]!r} has the veracity {strange[0, 'veracity']!r}, "
            f"which is none of {', '.join(VERACITIES)}"
        )
    return labels.with_columns(
        pl.col("is_rumour").fill_null(pl.when(pl.col("veracity").is_not_null()).then(True)),
        pl.col("veracity")
        .pipe(pl.when(pl.col("is_rumour").fill_null(True)).then)
        .alias("veracity"),
        pl.col("weight").fill_null(1),
    )


def _admit(events: pl.DataFrame, settings: RumourSettings) -> Records:
    """Number and time the posts just as a monitor does. No slot is freed, so none is reused."""
    table, posts = KeyTable(Layout(np.dtype([]), 0), settings), EventFrame(events)
    digests = digest_ids(*posts.utf8("id"))
    return table.admit(posts.strings("thread_id"), posts.times("created_at"), digests)[0]
