"""The rumour monitor."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from stream_hmm.arrays import Floats, Ints
from stream_hmm.errors import InputError
from stream_hmm.rumours import alerts, filtering
from stream_hmm.rumours.encoder import Encoder, load_encoder
from stream_hmm.rumours.filtering import PARTS, Filters, Scores
from stream_hmm.rumours.model import RumourModel
from stream_hmm.rumours.outputs import VERDICTS, RumourOutput
from stream_hmm.rumours.posts import STANCES
from stream_hmm.rumours.reading import Reader, extract
from stream_hmm.rumours.settings import RumourSettings
from stream_hmm.rumours.thresholds import choose_threshold, expit
from stream_hmm.stream.columns import ByName, Fields, Named, Objects, to_values
from stream_hmm.stream.events import Events, Strings
from stream_hmm.stream.keys import Layout
from stream_hmm.stream.monitor import Batch, Monitor, Said

EARLY_POSTS = 5
TEXT_CHARACTERS = 280
_RECENT_IDS = 32
_CLASSES = ("rumour", "non_rumour")
_SAME_ENCODER = 0.95  # The cosine that a quantised copy of the same encoder still reaches.


@dataclass(slots=True)
class _Judged:
    """A batch with its scores."""

    batch: Batch
    scores: Scores
    stance: Ints
    p_rumour: Floats

    def fields(self, rows: Ints | slice) -> Fields:
        return {
            "p_rumour": self.p_rumour[rows],
            "log_odds": self.scores.log_odds[rows, 0],
            "log_likelihood": ByName(self.scores.log_likelihood[rows], _CLASSES),
        }


class RumourMonitor(Monitor[RumourOutput]):
    """Flags threads that spread an unverified claim, and judges the claim where it can.

    >>> monitor = RumourMonitor()
    >>> texts = [
    ...     "BREAKING: Police confirm two hostages held at the harbour, gunman reportedly armed",
    ...     "Source?", "Is this confirmed?", "Reports say it is three hostages", "That is not true",
    ... ]
    >>> for n, text in enumerate(texts):
    ...     post = {"thread_id": "0", "id": n, "created_at": f"2026-03-01T09:0{n}Z", "text": text}
    ...     outputs = monitor.process_one(post)
    >>> outputs[0]["type"], outputs[0]["n"]
    ('rumour.flag', 5)
    """

    kind = "rumours"
    closed_type = "rumour.closed"
    id_field = "id"

    def __init__(
        self, model: RumourModel | None = None, settings: RumourSettings | None = None
    ) -> None:
        self.settings = settings = settings or RumourSettings()
        self.model = model = model or RumourModel.bundled(encoder=settings.encoder is not None)
        self._reader, self._filters = tables_of(model)
        self._encoder = _encoder_for(model, settings)
        bar = choose_threshold(model.detector, settings)
        self.min_posts = settings.min_posts
        self.threshold = round(expit(bar.log_odds), 6)
        """The `p_rumour` at which a thread of `min_posts` posts is flagged."""
        self.expected_flag_rate = bar.flag_rate
        """The share of threads that reach `min_posts` which should be flagged at that post."""
        self._shift = bar.shift
        late, clear = bar.log_odds + settings.late_margin, bar.log_odds - settings.clear_margin
        self._late_threshold = round(expit(late), 6)
        self._policy = np.array([(settings.min_posts, bar.log_odds, late, clear)], alerts.POLICY)
        self._verdicts = model.veracity.classes if model.veracity else ()
        self._verdict_codes = np.array([1 + VERDICTS.index(v) for v in self._verdicts], np.int64)
        priors = np.array([each.filter.prior for each in model.classifiers])
        self._bars = alerts.verdict_bars(priors, len(self._verdicts), settings.verdict_confidence)
        super().__init__(model, settings, Layout(alerts.STANDING, self._filters.width, _RECENT_IDS))

    def _step(self, batch: Batch) -> tuple[list[Said], Floats]:
        features = extract(batch.events, batch.steps, self._encoder)
        readings = self._reader.read(features, self.settings.use_given_stance)
        scores = self._filters.advance(self.table.filters, batch.steps, readings, self._shift)
        shares = alerts.veracity_shares(scores.log_odds, len(self._verdicts))
        p_rumour, raised, verdicts = alerts.decide(
            *(self.table.lasting, batch.steps, scores.seen, scores.log_odds),
            *(shares, self._verdict_codes, self._bars, self._policy),
        )
        judged = _Judged(batch, scores, readings.stance, p_rumour)
        self._note_early_posts(judged)
        said = [self._scores(judged)] if self.settings.emit == "all" else []
        if raised.any():
            flagged, cleared, changed = (
                np.flatnonzero(raised & bit)
                for bit in (alerts.FLAG, alerts.CLEARED, alerts.VERDICT)
            )
            verdict: Fields = {
                "veracity": Named(verdicts[changed] - 1, VERDICTS),
                "p_veracity": Objects(to_values(ByName(shares[changed], self._verdicts))),
            }
            said += [
                self._flags(judged, flagged),
                Said("rumour.cleared", cleared, judged.fields(cleared)),
                Said("rumour.veracity", changed, verdict),
            ]
        return said, scores.surprise

    def _note_early_posts(self, judged: _Judged) -> None:
        """A thread's note is a list of [post id, stance, p_rumour, log-odds added, text]."""
        steps = judged.batch.steps
        rows = (steps["n"] <= EARLY_POSTS).nonzero()[0]
        if not len(rows):
            return
        events, notes = judged.batch.events.take(rows), self.table.notes
        posts = zip(
            events.strings("id"),
            to_values(Named(judged.stance[rows], STANCES)),
            judged.p_rumour[rows].tolist(),
            judged.scores.added[rows].tolist(),
            to_values(self._texts(events)),
            strict=True,
        )
        for slot, post in zip(steps["slot"][rows].tolist(), posts, strict=True):
            notes.setdefault(slot, []).append(post)

    def _texts(self, events: Events) -> Strings:
        if not self.settings.keep_text:
            return [None] * len(events)
        texts = events.column("text")
        if isinstance(texts, pl.Series):
            return texts.str.slice(0, TEXT_CHARACTERS)
        return [text and text[:TEXT_CHARACTERS] for text in texts]

    def _scores(self, judged: _Judged) -> Said:
        events = judged.batch.events
        post: Fields = {
            "post_id": events.column("id"),
            "stance": Named(judged.stance, STANCES),
            "text": self._texts(events),
        }
        return Said("rumour.score", None, {**judged.fields(slice(None)), **post})

    def _flags(self, judged: _Judged, rows: Ints) -> Said:
        steps, scores = judged.batch.steps[rows], judged.scores
        threads = zip(steps["slot"].tolist(), steps["n"].tolist(), strict=True)
        posts = [self._early_posts(slot)[:n] for slot, n in threads]
        early = np.array([sum(post["added"] for post in each) for each in posts])
        on_time = scores.seen[rows] == self.min_posts
        reasons: Fields = {
            "threshold": np.where(on_time, self.threshold, self._late_threshold),
            "evidence": ByName(scores.parts[rows], PARTS),
            "posts": Objects(posts),
            "added_later": (scores.log_odds[rows, 0] - scores.parts[rows, 0] - early).round(6) + 0,
        }
        return Said("rumour.flag", rows, {**judged.fields(rows), **reasons})

    def _early_posts(self, slot: int) -> list[dict[str, Any]]:
        keep = self.settings.keep_text  # Restored notes may date from when it was on.
        return [
            {
                "post_id": id_,
                "stance": stance,
                "p_rumour": p,
                "added": added,
                "text": text if keep else None,
            }
            for id_, stance, p, added, text in self.table.notes[slot]
        ]

    def _summarise(self, slots: Ints) -> Fields:
        rows, standings = self.table.filters[slots], self.table.lasting[slots]
        rows[rows[:, filtering.SEEN] == 0] = np.nan
        notes, keep = self.table.notes, self.settings.keep_text
        log_likelihood = rows[:, filtering.LOG_LIKELIHOODS :][:, :2].round(6) + 0
        return {
            "p_rumour": np.array(
                [round(expit(x), 6) for x in rows[:, filtering.LOG_ODDS].tolist()]
            ),
            "log_likelihood": ByName(log_likelihood, _CLASSES),
            "flagged": standings["flagged"],
            "cleared": standings["cleared"],
            "veracity": Named(standings["verdict"].astype(np.int64) - 1, VERDICTS),
            "text": [notes[slot][0][-1] if keep else None for slot in slots.tolist()],
        }


@lru_cache(maxsize=4)
def tables_of(model: RumourModel) -> tuple[Reader, Filters]:
    """A model's arrays, shared by all the monitors that use it."""
    reader = Reader(model.stance, [each.heads for each in model.classifiers])
    return reader, Filters([each.filter for each in model.classifiers])


def _encoder_for(model: RumourModel, settings: RumourSettings) -> Encoder | None:
    if model.encoder is None:
        if settings.encoder:
            raise InputError("rumours.encoder is set, but the model was trained without one")
        return None
    name = settings.encoder or model.encoder.name
    encoder, signature = load_encoder(name), model.encoder.signature
    if len(signature) != len(encoder.signature) or encoder.signature @ signature < _SAME_ENCODER:
        raise InputError(f"the model was trained with the encoder {model.encoder.name}, not {name}")
    return encoder
