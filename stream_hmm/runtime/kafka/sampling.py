"""Trying the monitor on the first records of a topic, without writing anything."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

from stream_hmm.config.document import Config
from stream_hmm.errors import InputError
from stream_hmm.runtime.kafka.connection import connect, explained
from stream_hmm.runtime.kafka.deployment import Deployment
from stream_hmm.runtime.kafka.reader import Reader, Record, reading
from stream_hmm.runtime.kafka.retrying import persist
from stream_hmm.runtime.kafka.scoring import MonitorFactory, Scorer
from stream_hmm.runtime.kafka.topics import Topic, describe_topic
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.outputs import Outputs

log = logging.getLogger(__name__)

_SAMPLE_A_PARTITION = 500
_WARM_UP_RECORDS = 2000
_UNUSABLE_TO_GIVE_UP = 200
_LOOK_AGAIN_S = 0.2
_LOOKS_BETWEEN_STATE_CHECKS = 25

Show = Callable[[Outputs[Any]], object]


class Sample:
    """The first few hundred records of each partition, from where a new deployment starts."""

    def __init__(self, config: Config, make_monitor: MonitorFactory, topic: Topic) -> None:
        self._config, self._make_monitor, self._topic = config, make_monitor, topic
        self._scorers: dict[int, Scorer] = {}
        self._positions: dict[int, int] = {}
        self._taken: Counter[int] = Counter()
        self._diagnosis: str | None = None
        self.starts: dict[int, int] = {}
        self.counts = Counts()
        self.reasons: Counter[str] = Counter()

    async def find_starts(self, reader: Callable[[str, int], Reader]) -> None:
        for partition in range(self._topic.partitions):
            source = reader(self._topic.name, partition)
            self.starts[partition] = await source.offset_at(self._config.kafka.start_from)
        self._positions = dict(self.starts)

    async def read(self, source: Reader, show: Show = lambda outputs: None) -> None:
        """Add what the partition holds by now."""
        partition = source.partition
        source.seek(max(self._positions[partition], await source.offset_at("earliest")))
        while (wanted := _SAMPLE_A_PARTITION - self._taken[partition]) > 0:
            if records := await source.read(wanted, wait=False):
                show(await asyncio.to_thread(self._score, partition, records))
            self._positions[partition] = source.position
            if source.position >= source.end:
                break

    def refusal(self) -> InputError:
        causes = [f"{reason} ({count:,})" for reason, count in self.reasons.most_common(3)]
        if self.counts.ignored:
            causes.append(f"ignored: {self.counts.describe_ignored()}")
        if self._diagnosis:
            causes.append(f"{self._diagnosis}. Formats other than keyed JSON go through `publish`")
        return InputError(
            f"none of the first {self.counts.records:,} records of {self._topic.name} can be "
            f"used, and nothing was written: {'; '.join(causes)}"
        )

    def _score(self, partition: int, records: list[Record]) -> Outputs[Any]:
        if partition not in self._scorers:
            monitor = self._make_monitor()
            self._scorers[partition] = Scorer(self._config, monitor, self._topic, partition)
        step = self._scorers[partition].step(records)
        self._taken[partition] += len(records)
        self.counts.add(step.counts)
        self.reasons.update(letter.reason for letter in step.dead_letters)
        if any((letter.value or b"").startswith(b"{") for letter in step.dead_letters):
            self._diagnosis = self._diagnosis or self._scorers[partition].decoder.diagnosis()
        return step.outputs


async def dry_run(config: Config, make_monitor: MonitorFactory, show: Show) -> Sample:
    name = config.kafka.names(config.monitor, config.name).input
    with explained():
        async with connect(config.kafka) as admin, reading(config.kafka) as reader:
            if not (topic := await describe_topic(admin, name)):
                raise InputError(f"there is no topic {name}; name yours in kafka.input_topic")
            sample = Sample(config, make_monitor, topic)
            await sample.find_starts(reader)
            for partition in range(topic.partitions):
                await sample.read(reader(name, partition), show)
    return sample


async def warm_up(
    config: Config, make_monitor: MonitorFactory, topic: Topic, source: Reader
) -> None:
    """Load and compile the scoring code on recent input, before any partition waits for it."""
    earliest, latest = await source.offset_at("earliest"), await source.offset_at("latest")
    source.seek(max(earliest, latest - _WARM_UP_RECORDS))
    records = await source.read(_WARM_UP_RECORDS, wait=False)
    scorer = Scorer(config, make_monitor(), topic, source.partition)
    await asyncio.to_thread(lambda: scorer.step(records).outputs.lines())


async def starts_once_usable(deployment: Deployment, sample: Sample) -> dict[int, int]:
    """Each partition's first offset, once any worker has met a record that it can use."""
    await persist(lambda: _await_usable(deployment, sample), "reading the first records")
    return sample.starts


async def _await_usable(deployment: Deployment, sample: Sample) -> None:
    async with reading(deployment.config.kafka) as reader:
        sources = [reader(deployment.input.name, partition) for partition in sample.starts]
        while not await deployment.has_state():
            seen = sample.counts.records
            for _ in range(_LOOKS_BETWEEN_STATE_CHECKS):
                for source in sources:
                    await sample.read(source)
                    if sample.counts.processed:
                        return
                if sample.counts.records >= _UNUSABLE_TO_GIVE_UP:
                    if await deployment.has_state():
                        return
                    raise sample.refusal()
                await asyncio.sleep(_LOOK_AGAIN_S)
            if sample.counts.records > seen:
                log.warning(f"waiting for a usable record, as {sample.refusal()}")
