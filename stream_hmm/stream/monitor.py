"""The deterministic state machine that replay, the daemon, evaluation and the API all drive."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic

import numpy as np
import polars as pl

from stream_hmm.arrays import Floats, Ints, Records
from stream_hmm.errors import InputError
from stream_hmm.stored import ModelFile
from stream_hmm.stream.admission import NO_SLOT, digest_ids
from stream_hmm.stream.columns import Fields
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.events import EventFrame, Events, OneEvent
from stream_hmm.stream.keys import KeyTable, Layout
from stream_hmm.stream.outputs import Block, KeyedBlock, Output, Outputs
from stream_hmm.stream.settings import MonitorSettings
from stream_hmm.stream.snapshot import Snapshots

_CLOSINGS_AT_ONCE = 20_000


@dataclass(slots=True)
class Batch:
    """The events that a monitor has to filter, none of them ignored or repeated."""

    events: Events
    steps: Records
    """Per event: the key's `slot`, `n` (from 1), `gap_s` (NaN at first), `age_s` and `time`."""
    codes: Ints | None
    """What `Monitor._classify` made of each event."""


@dataclass(slots=True)
class Said:
    """Outputs of one type, caused by the events at `rows` of a batch (None: by every event)."""

    type: str
    rows: Ints | None
    fields: Fields


class Monitor(ABC, Generic[Output]):
    """Events go in and outputs come out, the same however the events are cut into batches.

    A subclass filters a batch in `_step` and sums up closed keys in `_summarise`. Keys, time,
    expiry and saved state are handled here.
    """

    kind: ClassVar[str]
    closed_type: ClassVar[str]
    id_field: ClassVar[str | None] = None
    """The field by which a repeated event is known, if the layout remembers recent ids."""

    def __init__(self, model: ModelFile, settings: MonitorSettings, layout: Layout) -> None:
        self.fingerprint = model.fingerprint
        self.schema = settings.event_schema()
        self.table = KeyTable(layout, settings)
        self.snapshots = Snapshots(self.table, self.kind, self.fingerprint)

    def process_one(self, event: Mapping[str, Any]) -> list[Output]:
        """Take one event in the wire format. A bad one raises `InputError` and changes nothing."""
        return list(self._process(OneEvent(self.schema.read(event))))

    def process_many(self, events: Iterable[Mapping[str, Any]]) -> Outputs[Output]:
        """Take events in the wire format. If one is bad, none of them is taken."""
        return self.process_frame(self.schema.frame(events))

    def process_frame(self, events: pl.DataFrame) -> Outputs[Output]:
        """Take valid events in the columns of `schema.dtypes`, as the readers yield them."""
        for field in self.schema.fields:
            if field.required and (field.name not in events or events[field.name].has_nulls()):
                raise InputError(f"every event needs {field.name}")
        return self._process(EventFrame(events))

    def finish(self) -> Iterator[Outputs[Output]]:
        """Close every open key, some thousands at a time, as at the end of a recorded log."""
        while len(self.table):
            outputs: Outputs[Output] = Outputs([], Counts())
            self._close(self.table.close_soonest(_CLOSINGS_AT_ONCE), outputs)
            yield outputs

    def remarks(self) -> list[str]:
        """What a user should hear at the end of a run."""
        return []

    def _classify(self, events: Events, counts: Counts) -> Ints | None:
        """Code each event, with -1 for one to ignore, whose cause goes into `counts`."""
        return None

    @abstractmethod
    def _step(self, batch: Batch) -> tuple[list[Said], Floats]:
        """Advance the keys' state; return the outputs and each event's surprise."""

    @abstractmethod
    def _summarise(self, slots: Ints) -> Fields:
        """The fields of the summary of each of these closed keys."""

    def _process(self, events: Events) -> Outputs[Output]:
        counts = Counts()
        codes = self._classify(events, counts)
        if codes is not None and counts.ignored:
            kept = np.flatnonzero(codes >= 0)
            events, codes = events.take(kept), codes[kept]
        if not len(events):
            return Outputs([], counts)

        times = events.times(self.schema.time)
        digests = digest_ids(*events.utf8(self.id_field)) if self.id_field else times
        steps, repeats, closings = self.table.admit(events.strings(self.schema.key), times, digests)
        if repeats:
            kept = np.flatnonzero(steps["slot"] != NO_SLOT)
            events, steps = events.take(kept), steps[kept]
            codes = None if codes is None else codes[kept]
        counts.processed, counts.duplicate = len(steps), repeats
        if not len(steps):
            return Outputs([], counts)

        batch = Batch(events, steps, codes)
        said, surprise = self._step(batch)
        places = steps["n"], steps["time"], steps["opened"]
        outputs: Outputs[Output] = Outputs([], counts, (), surprise, *places)
        if len(closings):
            self._close(closings, outputs)
        outputs.blocks += [self._block(batch, s) for s in said if s.rows is None or len(s.rows)]
        return outputs

    def _block(self, batch: Batch, said: Said) -> Block:
        events, steps, rows = batch.events, batch.steps, said.rows
        if rows is None:
            rows = np.arange(len(steps))
        else:
            events, steps = events.take(rows), steps[rows]
        key = self.schema.key
        stems = (events.column(key), steps["opened"], steps["time"], steps["n"])
        return KeyedBlock(said.type, rows, key, *stems, self.fingerprint, said.fields)

    def _close(self, closings: Records, outputs: Outputs[Output]) -> None:
        slots = np.ascontiguousarray(closings["slot"])
        lives = self.table.lives[slots]
        outputs.closed_keys = keys = self.table.names(closings)
        outputs.counts.evicted = int(closings["evicted"].sum())
        fields = {**self._summarise(slots), "evicted": closings["evicted"]}
        stems = (self.schema.key, keys, lives["opened"], lives["last"], lives["n"])
        outputs.blocks.append(
            KeyedBlock(self.closed_type, closings["position"], *stems, self.fingerprint, fields)
        )
        self.table.release(closings)
