"""Feeds a panel from the daemon's output topic, and from a topic of verdicts.

It joins no group and commits nothing, so any number of dashboards can watch one deployment.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NoReturn

from aiokafka import errors

from stream_hmm.config.kafka import Start
from stream_hmm.errors import InputError
from stream_hmm.runtime.dashboard.health import TICK_S
from stream_hmm.runtime.dashboard.panel import Panel
from stream_hmm.runtime.dashboard.workers import watch_workers
from stream_hmm.runtime.feedback_input import read_verdict
from stream_hmm.runtime.kafka.connection import (
    TRANSIENT,
    connect,
    raise_if_forbidden,
)
from stream_hmm.runtime.kafka.reader import Reader, Record, reading
from stream_hmm.runtime.kafka.retrying import race
from stream_hmm.runtime.kafka.topics import describe_topic

_RECORDS_A_READ = 5000
_FAR_BEHIND = 100_000
_RETRY_S = 2

log = logging.getLogger(__name__)


@dataclass
class _Topic:
    name: str
    start: Start
    take: Callable[[list[Record], Reader], Awaitable[None]]
    offsets: dict[str, int] = field(default_factory=dict)
    """Where to go on from, by `_partition_name`."""


class KafkaFeed:
    def __init__(self, panel: Panel) -> None:
        self._panel, self._config, self._problems = panel, panel.config, panel.health.problems
        self._behind: dict[int, int] = {}
        self._refused = 0

    async def run(self) -> None:
        await race(watch_workers(self._panel), *map(self._follow, self._topics()))

    def _topics(self) -> list[_Topic]:
        config, review = self._config, self._panel.review
        outputs = config.kafka.names(config.monitor, config.name).output
        self._panel.health.source = f"Reading {outputs} at {config.kafka.bootstrap}"
        if review is None:
            # An older estimate is of a session that has ended, whereas an old flag still waits.
            start = datetime.now(UTC) - timedelta(seconds=config.settings.idle_timeout_s)
            return [_Topic(outputs, start, self._take_outputs)]
        topics = [_Topic(outputs, "earliest", self._take_outputs)]
        if name := config.dashboard.verdict_topic:
            topics.append(_Topic(name, "earliest", self._take_verdicts, review.store.offsets()))
        return topics

    async def _follow(self, topic: _Topic) -> NoReturn:
        """Read every partition, through any outage."""
        while True:
            try:
                async with connect(self._config.kafka) as admin:
                    described = await describe_topic(admin, topic.name)
                if described:
                    self._problems.pop(topic.name, None)
                    await race(*(self._read(topic, p) for p in range(described.partitions)))
                self._problems[topic.name] = f"The topic {topic.name} does not exist yet."
            except (*TRANSIENT, InputError) as error:
                raise_if_forbidden(error)
                cause = str(error) or "no answer"
                self._problems[topic.name] = f"Cannot read {topic.name}, still trying: {cause}"
            await asyncio.sleep(_RETRY_S)

    async def _read(self, topic: _Topic, partition: int) -> NoReturn:
        async with reading(self._config.kafka) as make_reader:
            reader = make_reader(topic.name, partition)
            name = _partition_name(reader)
            resumed = topic.offsets.get(name)
            reader.seek(await reader.offset_at(topic.start) if resumed is None else resumed)
            while True:
                try:
                    records = await reader.read(_RECORDS_A_READ)
                except errors.OffsetOutOfRangeError:
                    log.warning("%s no longer holds offset %d", name, reader.position)
                    reader.seek(await reader.offset_at("earliest"))
                    await asyncio.sleep(TICK_S)
                    continue
                await topic.take(records, reader)
                topic.offsets[name] = reader.position

    async def _take_outputs(self, records: list[Record], reader: Reader) -> None:
        await self._panel.take([record.value for record in records if record.value])
        self._behind[reader.partition] = reader.end - reader.position
        if (behind := sum(self._behind.values())) > _FAR_BEHIND:
            self._problems["behind"] = f"This page is catching up: {behind:,} outputs to go."
        else:
            self._problems.pop("behind", None)

    async def _take_verdicts(self, records: list[Record], reader: Reader) -> None:
        verdicts = []
        for record in records:
            try:
                verdicts.append(read_verdict(record.value or b""))
            except InputError as error:
                self._refused += 1
                fault = f"{_partition_name(reader)}, offset {record.offset}: {error}"
                log.warning("rejected %s", fault)
                self._problems["refused"] = f"{self._refused:,} rejected, the last at {fault}"
        if records and self._panel.review:
            offset = _partition_name(reader), reader.position
            await asyncio.to_thread(self._panel.review.store.add, verdicts, offset)


def _partition_name(reader: Reader) -> str:
    return f"{reader.topic}/{reader.partition}"
