"""Reads a topic's committed records and, in a group, remembers which are finished with."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from stream_hmm.config.kafka import KafkaSettings
from stream_hmm.errors import InputError
from stream_hmm.runtime.kafka.connection import (
    TRANSIENT,
    cancel,
    client_options,
    connect,
    describe,
    explained,
    raise_if_forbidden,
    started,
)

log = logging.getLogger(__name__)

_BATCH = 5000
_POLL_S = 0.1
_COMMIT_EVERY_S = 0.25
_LAST_COMMIT_S = 5
_FOREVER_MS = 2**31 - 1

Offsets = dict[Any, int]


class Subscriber:
    """Only what is passed to `finish` is ever committed, so a kill may repeat but never loses."""

    def __init__(self, consumer: Any, ends: Offsets | None) -> None:
        self._consumer = consumer
        self._ends = ends
        self._finished: dict[int, int] = {}
        self._committed: Offsets = {}
        self._committing: asyncio.Task[None] | None = None

    async def batches(self) -> AsyncIterator[list[Any]]:
        """Runs of records, each from one partition."""
        while not await self._at_end():
            if self._committing and self._committing.done():
                self._committing.result()
            for partition, records in (await self._fetch()).items():
                # A rebalance rewinds to the last commit, which may be behind the loop.
                start = self._finished.get(partition.partition, 0)
                if records[-1].offset >= start:
                    yield [record for record in records if record.offset >= start]

    def finish(self, record: Any) -> None:
        """Note that this record, and all before it in its partition, are dealt with."""
        self._finished[record.partition] = record.offset + 1

    @asynccontextmanager
    async def committing(self) -> AsyncIterator[None]:
        """Commit in the background, where neither a slow loop nor an outage holds up the other."""
        self._committing = asyncio.create_task(self._commit_forever())
        try:
            yield
        finally:
            await cancel(self._committing)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._commit(), _LAST_COMMIT_S)

    async def _commit_forever(self) -> None:
        while True:
            await asyncio.sleep(_COMMIT_EVERY_S)
            await self._commit()

    async def _commit(self) -> None:
        offsets = {
            partition: offset
            for partition in self._consumer.assignment()
            if (offset := self._finished.get(partition.partition)) != self._committed.get(partition)
            and offset
        }
        if offsets:
            try:
                await self._consumer.commit(offsets)
                self._committed |= offsets
            except TRANSIENT as error:  # A rebalance. The next commit makes up for this one.
                raise_if_forbidden(error)

    async def _fetch(self) -> dict[Any, list[Any]]:
        try:
            return dict(await self._consumer.getmany(timeout_ms=_POLL_S * 1000, max_records=_BATCH))
        except errors.NoOffsetForPartitionError as error:  # The topic has gained a partition.
            await self._rewind(*error.args)
        except errors.OffsetOutOfRangeError as error:
            for partition, offset in error.args[0].items():
                log.warning(
                    f"Kafka no longer has offset {offset} of {partition.topic}, partition "
                    f"{partition.partition}: going on from the earliest that it has kept"
                )
                await self._rewind(partition)
        except TRANSIENT as error:
            raise_if_forbidden(error)
            log.warning(f"reading failed, and starts again: {describe(error)}")
            await asyncio.sleep(1)
        return {}

    async def _rewind(self, partition: Any) -> None:
        self._finished.pop(partition.partition, None)
        with suppress(errors.IllegalStateError):  # It has just gone to another member.
            await self._consumer.seek_to_beginning(partition)

    async def _at_end(self) -> bool:
        if self._ends is None:
            return False
        # A position that is not known yet, or a rebalance, counts as not there.
        with suppress(TimeoutError, errors.IllegalStateError):
            async with asyncio.timeout(_POLL_S):
                for partition in self._consumer.assignment():
                    if await self._consumer.position(partition) < self._ends.get(partition, 0):
                        return False
                return True
        return False


@asynccontextmanager
async def subscriber(
    settings: KafkaSettings,
    topic: str,
    *,
    group: str | None = None,
    from_beginning: bool = False,
    until_end: bool = False,
) -> AsyncIterator[Subscriber]:
    """On entry the start is fixed: where `group` left off, or else the beginning or now."""
    async with AsyncExitStack() as stack:
        with explained():
            existed = await _wait_for_topic(settings, topic, patient=not until_end)
            starts, ends = await _bounds(settings, topic, group, from_beginning or not existed)
            consumer = await stack.enter_async_context(started(_consumer(settings, group, topic)))
        feed = Subscriber(consumer, ends if until_end else None)
        if group:
            await stack.enter_async_context(feed.committing())
        else:
            for partition, offset in starts.items():
                consumer.seek(partition, offset)
        yield feed


def _consumer(settings: KafkaSettings, group: str | None, *topics: str) -> Any:
    session_ms = round(settings.session_timeout_s * 1000)
    return AIOKafkaConsumer(
        *topics,
        group_id=group,
        isolation_level="read_committed",
        enable_auto_commit=False,
        auto_offset_reset="none",
        session_timeout_ms=session_ms,
        heartbeat_interval_ms=session_ms // 4,
        max_poll_interval_ms=_FOREVER_MS,  # A loop body may retry for as long as it likes.
        fetch_max_wait_ms=round(_POLL_S * 1000),
        **client_options(settings),
    )


async def _wait_for_topic(settings: KafkaSettings, topic: str, *, patient: bool) -> bool:
    """Whether it was there at once. Listing topics, unlike naming one, never creates any."""
    async with connect(settings) as admin:
        if topic in await admin.list_topics():
            return True
        absence = f"there is no topic {topic} that this user may see; `stream-hmm run` creates it"
        if not patient:
            raise InputError(absence)
        log.warning(f"waiting, as {absence}")
        while topic not in await admin.list_topics():
            await asyncio.sleep(5 * _POLL_S)
    return False


async def _bounds(
    settings: KafkaSettings, topic: str, group: str | None, from_beginning: bool
) -> tuple[Offsets, Offsets]:
    """Each partition's start and end. A new group commits its start, or a kill would move it."""
    async with started(_consumer(settings, group)) as consumer:
        numbers = await consumer._client._wait_on_metadata(topic)
        partitions = [TopicPartition(topic, number) for number in numbers]
        ends = await consumer.end_offsets(partitions)
        starts = await consumer.beginning_offsets(partitions) if from_beginning else ends
        if group and (new := [p for p in partitions if await consumer.committed(p) is None]):
            consumer.assign(new)
            with suppress(errors.CommitFailedError):  # Another member has got there first.
                await consumer.commit({partition: starts[partition] for partition in new})
    return starts, ends
