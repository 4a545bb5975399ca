"""One worker of a deployment: it serves the partitions that the consumer group gives it."""

import asyncio
import logging
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

from stream_hmm.config.document import Config
from stream_hmm.runtime.kafka.connection import cancel, connect, explained
from stream_hmm.runtime.kafka.deployment import Deployment
from stream_hmm.runtime.kafka.membership import Membership
from stream_hmm.runtime.kafka.partition import Partition, Worker
from stream_hmm.runtime.kafka.reader import reading
from stream_hmm.runtime.kafka.retrying import race
from stream_hmm.runtime.kafka.sampling import Sample, starts_once_usable, warm_up
from stream_hmm.runtime.kafka.scoring import MonitorFactory
from stream_hmm.runtime.metrics import Metrics

log = logging.getLogger(__name__)


class Daemon:
    """Runs until `stop` is called, or raises `InputError` where going on would be wrong."""

    def __init__(
        self, config: Config, make_monitor: MonitorFactory, *, accept_lost_input: bool = False
    ) -> None:
        self._config, self._make_monitor = config, make_monitor
        self._accept_lost_input = accept_lost_input
        self.metrics = Metrics(config.name)
        self._partitions: dict[int, Partition] = {}
        self._releases: set[asyncio.Task[None]] = set()
        self._ending = asyncio.Event()
        self._failure: BaseException | None = None

    def stop(self) -> None:
        """Finish the open transactions, leave the group and let `run` return."""
        self._ending.set()

    async def run(self) -> None:
        prepared = await race(self._prepare(), self._ending.wait())
        if self._ending.is_set():
            return
        deployment, sample = prepared
        async with self.metrics.served(self._config.kafka, self._config.monitor) as address:
            facts = {"input": deployment.input.name, "output": deployment.output.name}
            log.info("worker started", extra=facts | {"metrics": address})
            with ThreadPoolExecutor(1, "scoring") as thread:
                await self._work(deployment, sample, thread)
        if self._failure:
            raise self._failure

    async def _prepare(self) -> tuple[Deployment, Sample]:
        kafka = self._config.kafka
        with explained():
            async with connect(kafka) as admin, reading(kafka) as reader:
                deployment = await Deployment.prepare(self._config, admin)
                sample = Sample(self._config, self._make_monitor, deployment.input)
                await sample.find_starts(reader)
                first = reader(deployment.input.name, 0)
                await warm_up(self._config, self._make_monitor, deployment.input, first)
        return deployment, sample

    async def _work(self, deployment: Deployment, sample: Sample, thread: Executor) -> None:
        starts = self._watched(asyncio.create_task(starts_once_usable(deployment, sample)))
        group = Membership(deployment, self.metrics.health, lambda own: self._assign(worker, own))
        shared = (self._make_monitor, self.metrics, thread, group.settled, starts)
        worker = Worker(deployment, *shared, self._accept_lost_input)
        belonging = self._watched(asyncio.create_task(group.keep()))
        try:
            await self._ending.wait()
        finally:
            self._ending.set()
            self._assign(worker, set())
            await asyncio.gather(*self._releases)
            await cancel(starts, belonging)

    def _assign(self, worker: Worker, numbers: set[int]) -> None:
        if self._ending.is_set():
            numbers = set()
        else:
            log.info("partitions assigned", extra={"partitions": sorted(numbers)})
        for number in self._partitions.keys() - numbers:
            release = asyncio.create_task(self._partitions.pop(number).release())
            self._releases.add(release)
            release.add_done_callback(self._releases.discard)
        # A partition that has been added is left alone: the next check of the topics reports it.
        for number in numbers.intersection(range(worker.deployment.input.partitions)):
            if number not in self._partitions:
                self._partitions[number] = Partition(worker, number)
                self._watched(self._partitions[number].task)
        self.metrics.health.partitions = {n: p.status for n, p in self._partitions.items()}

    def _watched(self, task: asyncio.Task[Any]) -> asyncio.Task[Any]:
        task.add_done_callback(self._end_on_failure)
        return task

    def _end_on_failure(self, task: asyncio.Task[Any]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._failure = self._failure or error
            self._ending.set()
