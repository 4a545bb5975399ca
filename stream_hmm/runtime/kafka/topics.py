"""Describing topics without creating them, and creating those that are missing."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aiokafka import errors
from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from stream_hmm.config.kafka import KafkaSettings
from stream_hmm.errors import InputError
from stream_hmm.runtime.kafka.connection import PATIENCE_S

_USUAL_REPLICAS = 3
_HOUR_MS = 3_600_000
COMPACTED = {
    "cleanup.policy": "compact",
    # Kafka never compacts the segment in use. Small ones keep restores short, and the time limit
    # removes the text of closed keys from a quiet topic too.
    "segment.bytes": str(64 << 20),
    "segment.ms": str(_HOUR_MS),
    "max.compaction.lag.ms": str(24 * _HOUR_MS),
}


@dataclass(frozen=True)
class Topic:
    name: str
    partitions: int
    max_bytes: int
    """The largest batch of records that it takes."""
    cleanup_policy: str

    @property
    def max_record_bytes(self) -> int:
        """Leaves room for framing, and for data that compression makes slightly larger."""
        return self.max_bytes - self.max_bytes // 100 - 200


async def describe_topic(admin: Any, name: str) -> Topic | None:
    """The topic, if it exists. Settings come first, as asking for metadata can create a topic."""
    (reply,) = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, name)])
    code, message, _, _, entries = reply.resources[0]
    if code == errors.UnknownTopicOrPartitionError.errno:
        return None
    _check_reply(code, message, f"read the settings of the topic {name}")
    configs = {entry[0]: entry[1] for entry in entries}
    (metadata,) = await admin.describe_topics([name])
    _check_reply(metadata["error_code"], None, f"describe the topic {name}")
    partitions = len(metadata["partitions"])
    return Topic(name, partitions, int(configs["max.message.bytes"]), configs["cleanup.policy"])


async def ensure_topic(
    admin: Any,
    settings: KafkaSettings,
    name: str,
    partitions: int | None = None,
    configs: Mapping[str, str] | None = None,
) -> Topic:
    """The topic as it is, after creating it if it was missing. Others may be doing the same."""
    if topic := await describe_topic(admin, name):
        return topic
    brokers = len((await admin.describe_cluster())["brokers"])
    replicas = settings.replication_factor or min(brokers, _USUAL_REPLICAS)
    # With a single copy in sync, one lost disk would lose committed records.
    durable = {"min.insync.replicas": "2"} if replicas >= _USUAL_REPLICAS else {}
    wanted = NewTopic(
        name,
        partitions or settings.partitions,
        replicas,
        topic_configs={**durable, **(configs or {})},
    )
    _, code, message = (await admin.create_topics([wanted])).topic_errors[0]
    if code != errors.TopicAlreadyExistsError.errno:
        _check_reply(code, message, f"create the topic {name}")
    async with asyncio.timeout(PATIENCE_S):
        while not (topic := await describe_topic(admin, name)):
            await asyncio.sleep(0.05)
    return topic


def _check_reply(code: int, message: str | None, action: str) -> None:
    if code:
        error = errors.for_code(code)
        if error.retriable:
            raise error(message)
        raise InputError(f"cannot {action}: {message or error.message}")
