"""Reads all partitions of a topic as one stream, in order of event time.

Under any other key than the thread, a reply and its parent are in different partitions, and a
backlog read one partition at a time would put replies first.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from aiokafka import errors
from numpy.lib.stride_tricks import sliding_window_view

from stream_hmm.arrays import Ints
from stream_hmm.runtime.kafka.reader import Reader, Record
from stream_hmm.stream.events import NO_TIME

log = logging.getLogger(__name__)

_RECORDS_AT_ONCE = 40_000
_LEAST_A_PARTITION = 200
_LOOK_AHEAD = 8

TimesOf = Callable[[list[Record]], Ints]
"""Each record's event time, or `NO_TIME`."""


def turns(times: Ints) -> Ints:
    """When each of a partition's records is due: at its time, but never before its forerunner.

    A time later than all of the next few is a stray, which must not hold back the rest.

    >>> turns(np.array([1, 99, 3, NO_TIME, 2, 4, 4, 4, 4, 4, 4, 5])).tolist()
    [1, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 5]
    """
    due, timed = times.copy(), np.flatnonzero(times != NO_TIME)
    if len(timed) > _LOOK_AHEAD:
        ahead = sliding_window_view(times[timed[1:]], _LOOK_AHEAD).max(axis=1)
        due[timed[:-_LOOK_AHEAD]] = np.minimum(times[timed[:-_LOOK_AHEAD]], ahead)
    return np.maximum.accumulate(due)


@dataclass
class Lane:
    """One partition, with the records that have been read but whose turn has not come."""

    reader: Reader
    records: list[Record] = field(default_factory=list)
    times: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    end: int = 0

    @property
    def position(self) -> int:
        """The offset of the first record that has not been handed out."""
        return self.records[0].offset if self.records else self.reader.position

    @property
    def behind(self) -> bool:
        return self.reader.position < self.end

    async def fill(self, most: int, times_of: TimesOf) -> None:
        while self.behind and len(self.records) < most:
            try:
                records = await self.reader.read(most, wait=False)
            except errors.OffsetOutOfRangeError:
                await self._skip_lost()
            else:
                self.times = np.concatenate([self.times, times_of(records)])
                self.records += records

    def queue(self) -> Ints:
        """Turn, Kafka's timestamp and partition (3, N) of the records that may go now."""
        places = np.array([(r.offset, r.timestamp) for r in self.records], np.int64).reshape(-1, 2)
        ready = len(places) - _LOOK_AHEAD if self.behind else np.sum(places[:, 0] < self.end)
        partition = np.full(len(places), self.reader.partition)
        arrivals = np.maximum.accumulate(places[:, 1])
        return np.stack([turns(self.times), arrivals, partition])[:, :ready]

    def take(self, count: int) -> list[Record]:
        taken, self.records = self.records[:count], self.records[count:]
        self.times = self.times[count:]
        return taken

    async def _skip_lost(self) -> None:
        reader = self.reader
        first = await reader.offset_at("earliest")
        if first > reader.position:
            log.warning(
                f"Kafka deleted offsets {reader.position} to {first - 1} of {reader.topic}, "
                f"partition {reader.partition}, before they were read"
            )
            reader.seek(first)


async def merged(lanes: list[Lane], times_of: TimesOf) -> tuple[list[int], list[Record]]:
    """The next records, and the partition of each. `lanes[p]` reads partition p."""
    # Whatever was written before one of these ends was written before all of them.
    for lane in lanes:
        lane.end = await lane.reader.offset_at("latest")
    for lane in lanes:
        await lane.fill(max(_LEAST_A_PARTITION, _RECORDS_AT_ONCE // len(lanes)), times_of)
    turn, arrival, partition = np.hstack([lane.queue() for lane in lanes])
    order = partition[np.lexsort((arrival, turn))]
    # What a partition has yet to yield may be due before anything past its last record.
    lasts = [np.flatnonzero(order == p)[-1] for p, lane in enumerate(lanes) if lane.behind]
    order = order[: min(lasts, default=len(order)) + 1]
    counts = np.bincount(order, minlength=len(lanes)).tolist()
    taken = [iter(lane.take(count)) for lane, count in zip(lanes, counts, strict=True)]
    partitions = order.tolist()
    return partitions, [next(taken[p]) for p in partitions]
