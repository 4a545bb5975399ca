"""One input partition, exactly once: fence, restore, then read, score and commit in turn."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from aiokafka import TopicPartition

from stream_hmm.runtime.health import PartitionStatus
from stream_hmm.runtime.kafka.connection import cancel
from stream_hmm.runtime.kafka.deployment import Deployment
from stream_hmm.runtime.kafka.reader import Reader, Record, reading
from stream_hmm.runtime.kafka.resuming import check_never_ran, resume_offset
from stream_hmm.runtime.kafka.retrying import persist
from stream_hmm.runtime.kafka.scoring import MonitorFactory, Scorer
from stream_hmm.runtime.kafka.state import Checkpoint, SavedState
from stream_hmm.runtime.kafka.transactions import commit, transactional_producer
from stream_hmm.runtime.kafka.writes import prepare_writes
from stream_hmm.runtime.metrics import Metrics

log = logging.getLogger(__name__)

_FEWEST_RECORDS, _MOST_RECORDS = 500, 20_000
_STEP_S = 0.5
_FINISH_S = 15

Result = TypeVar("Result")


@dataclass(frozen=True)
class Worker:
    """What the partitions of one process share."""

    deployment: Deployment
    make_monitor: MonitorFactory
    metrics: Metrics
    thread: Executor
    """Scoring runs here, since the group's heartbeats need the event loop."""
    settled: asyncio.Event
    starts: Awaitable[dict[int, int]]
    """Where a new deployment starts, known once it has met a record that it can use."""
    accept_lost_input: bool


class Partition:
    def __init__(self, worker: Worker, number: int) -> None:
        self._worker, self._deployment, self._number = worker, worker.deployment, number
        self._committing = asyncio.Lock()
        self._batch_records = _FEWEST_RECORDS
        self._restored = False
        self.status = PartitionStatus()
        self.task = asyncio.create_task(persist(self._serve, f"partition {number}"))

    async def release(self) -> None:
        """Finish the open transaction, if Kafka lets it finish, and stop."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._committing.acquire(), _FINISH_S)
        await cancel(self.task)

    async def _serve(self) -> None:
        """Any failure ends this, and with it the producer and the state in memory."""
        await self._worker.settled.wait()
        kafka, names = self._deployment.config.kafka, self._deployment.names
        fencing = transactional_producer(kafka, names.transactional_id(self._number))
        # Only once the last owner is fenced is the state topic sure to hold all of its work.
        async with fencing as producer, reading(kafka) as reader:
            scorer, saved = await self._restore(reader(names.state, self._number))
            source = reader(names.input, self._number)
            source.seek(await self._first_offset(source, saved))
            log.info(
                "partition started",
                extra={"partition": self._number, "offset": source.position}
                | {"live_keys": len(scorer.monitor.table)},
            )
            if saved is None or saved.next_offset != source.position:
                saved = await self._commit(producer, scorer, [], source.position, None)
            while True:
                saved = await self._advance(producer, scorer, source, saved)

    async def _advance(
        self, producer: Any, scorer: Scorer, source: Reader, saved: Checkpoint
    ) -> Checkpoint:
        deployment, last = self._deployment, saved.last_record
        if records := await source.read(self._batch_records):
            last = (records[-1].offset, records[-1].timestamp)
            # Asked after the fetch, so that no record placed under a new count is ever scored.
            deployment.check_partitions(await source.count_partitions(deployment.input.partitions))
        if source.position != saved.next_offset:
            saved = await self._commit(producer, scorer, records, source.position, last)
        self.status.lag = max(source.end - saved.next_offset, 0)
        self.status.live_keys = len(scorer.monitor.table)
        self.status.note_progress()
        return saved

    async def _restore(self, state: Reader) -> tuple[Scorer, Checkpoint | None]:
        saved = SavedState(state.topic)

        def take(records: list[Record]) -> None:
            saved.take(records)
            if records and not self._restored:
                self.status.note_progress()

        await state.read_all(take)
        self._restored = True  # From now on, restoring is a failure's sequel and not progress.
        deployment = self._deployment
        monitor = await self._off_loop(self._worker.make_monitor)
        checkpoint = await self._off_loop(saved.restore, monitor.snapshots, deployment.owner)
        return Scorer(deployment.config, monitor, deployment.input, self._number), checkpoint

    async def _first_offset(self, source: Reader, saved: Checkpoint | None) -> int:
        if saved is not None:
            accept = self._worker.accept_lost_input
            return await resume_offset(self._deployment, source, saved, accept_loss=accept)
        await check_never_ran(self._deployment, self._number)
        with self.status.waiting():
            starts = await asyncio.shield(self._worker.starts)
        return max(starts[self._number], await source.offset_at("earliest"))

    async def _commit(
        self,
        producer: Any,
        scorer: Scorer,
        records: list[Record],
        next_offset: int,
        last_record: tuple[int, int] | None,
    ) -> Checkpoint:
        deployment = self._deployment
        async with self._committing:
            writes = await self._off_loop(
                prepare_writes, deployment, self._number, scorer, records, next_offset, last_record
            )
            began = time.perf_counter()
            offsets = {TopicPartition(deployment.input.name, self._number): next_offset}
            await commit(producer, writes.parcels, offsets, deployment.names.group)
            self._worker.metrics.committed(writes.receipt, time.perf_counter() - began)
        if len(records) >= self._batch_records:
            # A slow model gets small batches, so that it still commits and stops promptly.
            fitting = int(len(records) * _STEP_S / writes.seconds)
            self._batch_records = min(max(fitting, _FEWEST_RECORDS), _MOST_RECORDS)
        return writes.checkpoint

    async def _off_loop(self, work: Callable[..., Result], *arguments: object) -> Result:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._worker.thread, work, *arguments)
