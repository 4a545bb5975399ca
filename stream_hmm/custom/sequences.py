"""A recorded log as sequences of observations, read exactly as the live monitor reads it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from stream_hmm.arrays import Bools, Floats, Ints
from stream_hmm.custom.alphabet import Alphabet, symbols_of
from stream_hmm.custom.model import ACTION
from stream_hmm.custom.reading import LASTING, READER_WIDTH, Reader
from stream_hmm.custom.settings import CustomSettings
from stream_hmm.errors import InputError
from stream_hmm.hmm import HMM
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.events import EventFrame
from stream_hmm.stream.keys import KeyTable, Layout


@dataclass(frozen=True)
class Sequences:
    """Sessions end to end. A key that returns after the idle timeout is a new session."""

    symbols: tuple[str, ...]
    codes: Ints
    durations: Floats
    events: pl.DataFrame
    """The event with which each observation began."""
    arrival: Ints
    """Each observation's place among the outputs of a monitor that replays the log."""
    lengths: Ints
    sessions: pl.DataFrame
    """For each session, the first value that its events give of each field."""
    counts: Counts

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def session_of(self) -> Ints:
        """The session of each observation."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def position(self) -> Ints:
        """Each observation's place in its session, from 0."""
        starts = np.repeat(self.lengths.cumsum() - self.lengths, self.lengths)
        return np.asarray(np.arange(len(self.codes)) - starts)

    @property
    def weights(self) -> Floats:
        if "weight" not in self.sessions:
            return np.ones(len(self))
        return self.sessions["weight"].fill_null(1).to_numpy(writable=True)

    @property
    def labels(self) -> list[str]:
        """The distinct labels, in order."""
        return sorted(self.sessions["label"].drop_nulls().unique())

    @property
    def participants(self) -> pl.Series:
        """Whom each session is not independent of: its team, or its user, or only itself."""
        fields = [name for name in ("team", "user", "session_id") if name in self.sessions]
        return self.sessions.select(pl.coalesce(fields)).to_series()

    def having(self, field: str, value: str) -> "Sequences":
        return self.take(self.sessions[field].eq_missing(value).to_numpy())

    def take(self, chosen: Bools) -> "Sequences":
        rows = np.repeat(chosen, self.lengths)
        return replace(
            self,
            codes=self.codes[rows],
            durations=self.durations[rows],
            events=self.events.filter(rows),
            arrival=self.arrival[rows],
            lengths=self.lengths[chosen],
            sessions=self.sessions.filter(chosen),
        )

    def observations(self, hmm: HMM) -> dict[str, Any]:
        """The channels of `hmm`, as its inference takes them."""
        action, *numbers = hmm.channels
        first: Any = self.codes
        if hmm.channels[action].densities:
            first = (self.codes, self.durations) if len(self.symbols) > 1 else self.durations
        return {ACTION: first} | {name: self.events[name].to_numpy() for name in numbers}

    def folds(self, most: int | None, seed: int) -> list[Bools]:
        """The sessions of each fold, with no participant in two. None gives each their own."""
        names, first, owner = np.unique(self.participants, return_index=True, return_inverse=True)
        if len(names) < 2:
            raise InputError("holding data out takes two or more users, or sessions without users")
        count = min(most or len(names), len(names))
        # Participants are shuffled, then dealt out label by label, so that folds are alike.
        labels = self.sessions["label"].fill_null("").to_numpy()[first]
        order = np.lexsort((np.random.default_rng(seed).random(len(names)), labels))
        fold_of = order.argsort() % count
        return [fold_of[owner] == fold for fold in range(count)]


def read_sequences(events: pl.DataFrame, settings: CustomSettings) -> Sequences:
    """The sessions of `events`, which are sorted by time."""
    if "label" in events:
        events = events.with_columns(pl.col("label").str.strip_chars().replace("", None))
    symbols, counts = symbols_of(events, settings), Counts()
    codes = Alphabet(symbols, settings, settings.min_duration_s).classify(
        EventFrame(events), counts
    )
    kept = events.filter(codes >= 0)
    if kept.is_empty():
        raise InputError(f"no event is a symbol. Ignored: {counts.describe_ignored()}")
    counts.processed = len(kept)

    table, frame = KeyTable(Layout(LASTING, READER_WIDTH), settings), EventFrame(kept)
    reader, times = Reader(symbols, settings, table), frame.times("timestamp")
    steps, _, _ = table.admit(frame.strings("session_id"), times, times)
    found = reader.read(steps, codes[codes >= 0], frame.numbers("duration"))
    if not len(found):
        raise InputError(f"start_at: no session has a {settings.start_at!r}")

    serials = table.lives["serial"]
    arrival = np.argsort(serials[found["slot"]], kind="stable")
    found = found[arrival]
    opened, lengths = np.unique(serials[found["slot"]], return_counts=True)
    last = lengths.cumsum() - 1
    late = np.roll(found["previous_duration"], -1)
    late[last] = reader.last_durations(found["slot"][last])
    durations = np.where(np.isnan(found["duration"]), late, found["duration"])
    sessions = _sessions(events, kept, serials[steps["slot"]], opened)
    observed = (found["symbol"].copy(), durations, kept[found["row"]], arrival)
    return Sequences(symbols, *observed, lengths, sessions, counts)


def _sessions(
    events: pl.DataFrame, kept: pl.DataFrame, serials: Ints, wanted: Ints
) -> pl.DataFrame:
    """Each session's fields, from its own events or else from ignored ones with the same key."""
    first = pl.all().drop_nulls().first()
    own = kept.group_by(pl.Series("\0serial", serials)).agg(first).sort("\0serial")
    own = own.filter(np.isin(own["\0serial"].to_numpy(), wanted)).drop("\0serial")
    by_key = events.group_by("session_id").agg(first)
    spare = own.select("session_id").join(by_key, "session_id", maintain_order="left")
    return own.select(pl.col(name).fill_null(spare[name]) for name in own.columns)
