"""Reads the committed records of one partition, with one fetch whenever more are wanted.

aiokafka's consumer spends longer on wrapping a record than the monitor does on scoring it, and
what it fetches ahead of time is stale by the end of a transaction.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any, Protocol

from aiokafka import AIOKafkaClient, TopicPartition, errors
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.record.memory_records import MemoryRecords

from stream_hmm.config.kafka import KafkaSettings, Start
from stream_hmm.runtime.kafka.connection import PATIENCE_S, client_options

_READ_UNCOMMITTED, _READ_COMMITTED = 0, 1
_RECORDS_A_SLICE = 500
_FETCH_BYTES = 2 << 20
_IDLE_WAIT_MS = 500
_RETRY_S = 0.1
_SENTINELS = {"latest": -1, "earliest": -2}


class Record(Protocol):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class Reader:
    """`position` is the next offset to read. It passes transaction markers too."""

    def __init__(self, client: Any, topic: str, partition: int) -> None:
        self._client = client
        self.topic, self.partition = topic, partition
        self.position = 0
        self.end = 0
        """The end of the committed records, as of the last fetch."""
        self._fetched: Iterator[list[Record]] = iter(())

    def seek(self, offset: int) -> None:
        self.position, self._fetched = offset, iter(())

    async def offset_at(self, start: Start) -> int:
        """The first offset from a time on, or an end of the partition."""
        time = max(0, int(start.timestamp() * 1000)) if isinstance(start, datetime) else None
        offset = await self._look_up(_SENTINELS[str(start)] if time is None else time)
        return offset if offset >= 0 else await self.offset_at("latest")

    async def high_watermark(self) -> int:
        """The end of the partition, past any transaction that is still open."""
        return await self._look_up(_SENTINELS["latest"], _READ_UNCOMMITTED)

    async def count_partitions(self, at_least: int) -> int:
        """How many the topic has. Unlike its metadata, this costs the same for any number."""
        absent = errors.UnknownTopicOrPartitionError.errno
        while True:
            wanted = [(self.topic, [(at_least, _SENTINELS["latest"])])]
            code, *_ = await self._ask(OffsetRequest(-1, _READ_UNCOMMITTED, wanted), check=False)
            if code == absent:
                return at_least
            if code not in (0, errors.NotLeaderForPartitionError.errno):
                raise errors.for_code(code)(self.topic)
            at_least += 1

    async def read(self, most: int, *, wait: bool = True) -> list[Record]:
        """About `most` records at most. With `wait`, wait briefly for one."""
        before = self.position
        records = _take(self._fetched, most)
        if self.position == before:
            wanted = [(self.topic, [(self.partition, self.position, _FETCH_BYTES)])]
            request = FetchRequest(_IDLE_WAIT_MS * wait, 1, _FETCH_BYTES, _READ_COMMITTED, wanted)
            _, _, self.end, _, aborted, *_, data = await self._ask(request)
            self._fetched = self._committed(MemoryRecords(data), aborted or [])
            records = _take(self._fetched, most)
        return records

    async def read_all(self, take: Callable[[list[Record]], object]) -> None:
        """Hand over every committed record that the partition holds, once none is pending."""
        self.seek(await self.offset_at("earliest"))
        end = await self.high_watermark()
        while self.position < end:
            take(await self.read(20_000))
            await asyncio.sleep(0)

    def _committed(self, batches: Any, aborted: list[tuple[int, int]]) -> Iterator[list[Record]]:
        upcoming = sorted(((first, producer) for producer, first in aborted), reverse=True)
        aborting = set()
        while batches.has_next():
            batch = batches.next_batch()
            if not batch.validate_crc():
                raise errors.CorruptRecordException(f"{self.topic} at offset {self.position}")
            while upcoming and upcoming[-1][0] < batch.next_offset:
                aborting.add(upcoming.pop()[1])
            records: list[Record] = []
            if batch.is_control_batch:
                aborting.discard(batch.producer_id)
            elif not (batch.is_transactional and batch.producer_id in aborting):
                records = list(batch)
                if records and records[0].offset < self.position:
                    records = [record for record in records if record.offset >= self.position]
            starts = range(0, len(records) or 1, _RECORDS_A_SLICE)
            for start in starts[:-1]:
                self.position = records[start + _RECORDS_A_SLICE].offset
                yield records[start : start + _RECORDS_A_SLICE]
            self.position = max(self.position, batch.next_offset)
            yield records[starts[-1] :]

    async def _look_up(self, time: int, isolation: int = _READ_COMMITTED) -> int:
        wanted = [(self.topic, [(self.partition, time)])]
        *_, offset = await self._ask(OffsetRequest(-1, isolation, wanted))
        return int(offset)

    async def _ask(self, request: Any, *, check: bool = True) -> list[Any]:
        """The error code and answer of this partition's leader, through any change of leader."""
        async with asyncio.timeout(PATIENCE_S):
            while True:
                try:
                    answer = await self._ask_once(request)
                    if check and answer[0]:
                        raise errors.for_code(answer[0])(self.topic)
                    return answer
                except errors.KafkaError as error:
                    if not error.retriable:
                        raise
                await asyncio.sleep(_RETRY_S)
                await self._client.force_metadata_update()

    async def _ask_once(self, request: Any) -> list[Any]:
        await self._client.add_topic(self.topic)
        cluster = self._client.cluster
        if self.topic in cluster.unauthorized_topics:
            raise errors.TopicAuthorizationFailedError(self.topic)
        leader = cluster.leader_for_partition(TopicPartition(self.topic, self.partition))
        if leader in (None, -1):
            raise errors.LeaderNotAvailableError(self.topic)
        return list((await self._client.send(leader, request)).topics[0][1][0][1:])


def _take(batches: Iterator[list[Record]], most: int) -> list[Record]:
    records: list[Record] = []
    for batch in batches:
        records += batch
        if len(records) >= most:
            break
    return records


@asynccontextmanager
async def reading(settings: KafkaSettings) -> AsyncIterator[Callable[[str, int], Reader]]:
    """A maker of readers. They share their connections, so one that waits holds up the others."""
    client = AIOKafkaClient(**client_options(settings))
    try:
        async with asyncio.timeout(PATIENCE_S):
            await client.bootstrap()
        yield lambda topic, partition: Reader(client, topic, partition)
    finally:
        await client.close()
