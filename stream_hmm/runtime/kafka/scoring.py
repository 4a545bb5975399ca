"""What one partition's records amount to: outputs, dead letters and changed state. No I/O."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from stream_hmm.config.document import Config
from stream_hmm.runtime.drift import DriftWatch
from stream_hmm.runtime.kafka.dead_letters import DeadLetter
from stream_hmm.runtime.kafka.decoding import RecordDecoder
from stream_hmm.runtime.kafka.reader import Record
from stream_hmm.runtime.kafka.topics import Topic
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.monitor import Monitor
from stream_hmm.stream.outputs import Outputs

MonitorFactory = Callable[[], Monitor[Any]]


@dataclass(frozen=True)
class Step:
    outputs: Outputs[Any]
    counts: Counts
    dead_letters: list[DeadLetter]
    rejected_rows: list[int]
    changed_keys: list[str]


class Scorer:
    def __init__(self, config: Config, monitor: Monitor[Any], topic: Topic, partition: int) -> None:
        self.monitor = monitor
        self._place = (topic.name, partition)
        self.decoder = RecordDecoder(config, topic.name, partitioned=topic.partitions > 1)
        self._drift = DriftWatch(monitor, config.drift)

    def step(self, records: Sequence[Record]) -> Step:
        if not records:
            return Step(Outputs([], Counts()), Counts(), [], [], [])
        decoded = self.decoder.decode(records)
        outputs = self.monitor.process_frame(decoded.events)
        self._drift.observe(outputs)
        decoded.counts.add(outputs.counts)

        rows = [reject.position for reject in decoded.rejects]
        letters = [self._letter(records[bad.position], bad.reason) for bad in decoded.rejects]
        changed = decoded.events[self.monitor.schema.key]
        if outputs.closed_keys:
            changed = pl.concat([changed, pl.Series(outputs.closed_keys, dtype=pl.String)])
        return Step(outputs, decoded.counts, letters, rows, changed.unique().to_list())

    def _letter(self, record: Record, reason: str) -> DeadLetter:
        return DeadLetter("input", record.key, record.value, reason, *self._place, record.offset)
