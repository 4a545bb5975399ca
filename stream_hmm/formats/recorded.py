"""Finished files and folders, read as one log in order of time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from stream_hmm.errors import InputError
from stream_hmm.formats.decoded import Decoded, Reject
from stream_hmm.formats.files import Input
from stream_hmm.formats.following import Follower
from stream_hmm.formats.mapping import FieldMapping
from stream_hmm.formats.platforms.catalogue import PLATFORMS
from stream_hmm.formats.platforms.platform import ONCE, PLAIN
from stream_hmm.formats.reader import SAMPLE_RECORDS, Reader
from stream_hmm.formats.settings import InputSettings
from stream_hmm.formats.sorting import SortedEvents
from stream_hmm.formats.walk import Walk
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.report import Progress, no_progress
from stream_hmm.stream.schema import Schema

_KEYED_AT_ONCE = 50_000


class Recording:
    """The events of these paths, stably sorted by time. It is an error if there are none.

    `counts` holds the records that were ignored or rejected.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        schema: Schema,
        settings: InputSettings,
        *,
        labels: bool = False,
        idle_timeout_s: float = 1800,
        on_reject: Callable[[Reject], None] = lambda reject: None,
        progress: Progress = no_progress,
    ) -> None:
        self.counts = Counts()
        self._empty = pl.DataFrame(schema=schema.dtypes(labels=labels))
        self._events = SortedEvents(self._empty, schema.time)
        self._sample: tuple[Reader, list[Reject]] | None = None
        mapping = FieldMapping(schema, settings, PLATFORMS.get(settings.format, PLAIN), labels)
        historical = None
        with ExitStack() as stack:
            inputs = [Input(path, stack) for path in paths]
            for reader, decoded in Walk(inputs, mapping, progress).decoded():
                self._take(reader, decoded, on_reject)
                if ONCE in decoded.events or decoded.events[schema.key].has_nulls():
                    historical = reader.mapping
        if not len(self):
            raise InputError(self._why_nothing(", ".join(path.name for path in inputs[:3])))
        self._events.seal()
        if historical:
            self._infer_keys(Follower(historical, idle_timeout_s, sorted_log=True), schema)

    def __len__(self) -> int:
        return len(self._events)

    def batches(self, size: int, start: int = 0) -> Iterator[pl.DataFrame]:
        """Frames of `size` events, from the event at `start` on."""
        return self._events.batches(size, start)

    def frame(self) -> pl.DataFrame:
        return next(self.batches(len(self))).rechunk()

    def _take(self, reader: Reader, decoded: Decoded, on_reject: Callable[[Reject], None]) -> None:
        if decoded.rejects and self._sample is None:
            self._sample = reader, decoded.rejects[:SAMPLE_RECORDS]
        for reject in decoded.rejects:
            on_reject(reject)
        self.counts.add(decoded.counts)
        self._events.add(decoded.events)

    def _why_nothing(self, names: str) -> str:
        if self._sample:
            return f"nothing usable ({self.counts}): {self._sample[0].diagnose(self._sample[1])}"
        if self.counts.records:
            return f"{names}: nothing usable ({self.counts}): {self.counts.describe_ignored()}"
        return f"{names}: no records"

    def _infer_keys(self, follower: Follower, schema: Schema) -> None:
        """Only a sorted log shows which post came first, and where a user was idle."""
        keyed = SortedEvents(self._empty, schema.time)
        for events in self.batches(_KEYED_AT_ONCE):
            keyed.add(follower.follow(events, self.counts)[0])
        self._events = keyed
        keyed.seal()
