"""A deployment's four topics: created if missing, and checked at the start and ever after."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from aiokafka import errors
from aiokafka.admin import NewPartitions

from stream_hmm.config.document import Config
from stream_hmm.config.kafka import Names
from stream_hmm.errors import InputError
from stream_hmm.runtime.kafka.reader import reading
from stream_hmm.runtime.kafka.state import Owner, repartitioned
from stream_hmm.runtime.kafka.topics import COMPACTED, Topic, describe_topic, ensure_topic

log = logging.getLogger(__name__)


@dataclass
class Deployment:
    config: Config
    names: Names
    input: Topic
    output: Topic
    state: Topic
    dead_letters: Topic

    @classmethod
    async def prepare(cls, config: Config, admin: Any) -> Self:
        kafka, names = config.kafka, config.kafka.names(config.monitor, config.name)
        source = await ensure_topic(admin, kafka, names.input)
        count = source.partitions
        # A dead letter is a whole input record and more.
        roomy = {"max.message.bytes": str(min(2 * source.max_bytes, 2**31 - 1))}
        deployment = cls(
            config,
            names,
            source,
            await ensure_topic(admin, kafka, names.output, count),
            await ensure_topic(admin, kafka, names.state, count, COMPACTED),
            await ensure_topic(admin, kafka, names.dead_letters, count, roomy),
        )
        deployment._check_cleanup()
        if deployment.state.partitions < count:
            await deployment._widen_state(admin)
        if "compact" in source.cleanup_policy:
            log.warning(f"{source.name} is compacted: Kafka may drop events before they are read")
        return deployment

    @property
    def owner(self) -> Owner:
        return Owner(
            deployment=self.config.name,
            monitor=self.config.monitor,
            input_topic=self.input.name,
            partitions=self.input.partitions,
        )

    async def recheck(self, admin: Any) -> None:
        """Take up new size limits, and refuse a change that would spoil the results."""
        self.check_partitions((await _still_there(admin, self.input)).partitions)
        self.output = await _still_there(admin, self.output)
        self.state = await _still_there(admin, self.state)
        self.dead_letters = await _still_there(admin, self.dead_letters)
        self._check_cleanup()

    def check_partitions(self, found: int) -> None:
        if found != self.input.partitions:
            raise repartitioned(self.input.name, self.input.partitions, found)

    async def has_state(self) -> bool:
        async with reading(self.config.kafka) as reader:
            for partition in range(self.state.partitions):
                if await reader(self.state.name, partition).high_watermark():
                    return True
        return False

    def _check_cleanup(self) -> None:
        if self.state.cleanup_policy != "compact":
            raise InputError(
                f"{self.state.name} has cleanup.policy={self.state.cleanup_policy}, which would "
                "delete the state of open keys; set it to compact"
            )
        for topic in (self.output, self.dead_letters):
            if "compact" in topic.cleanup_policy:
                raise InputError(
                    f"{topic.name} is compacted, which would keep one record a key; "
                    "set its cleanup.policy to delete"
                )

    async def _widen_state(self, admin: Any) -> None:
        """An unused state topic may be left from a first try on another input."""
        if await self.has_state():
            raise repartitioned(self.input.name, self.state.partitions, self.input.partitions)
        with suppress(errors.InvalidPartitionsError):  # Another worker was quicker.
            await admin.create_partitions({self.state.name: NewPartitions(self.input.partitions)})


async def _still_there(admin: Any, topic: Topic) -> Topic:
    if found := await describe_topic(admin, topic.name):
        return found
    raise InputError(f"the topic {topic.name} has been deleted; a restart says how to go on")
