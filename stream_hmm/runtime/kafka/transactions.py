"""Packing records into batches, and committing them together with a group's offsets."""

import asyncio
import time
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from itertools import count, repeat
from typing import Any

import numpy as np
from aiokafka import AIOKafkaProducer, errors
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record.default_records import DefaultRecordBatch

from stream_hmm.arrays import Ints
from stream_hmm.config.kafka import KafkaSettings
from stream_hmm.errors import InputError
from stream_hmm.runtime.kafka.connection import PATIENCE_S, cancel, client_options, started
from stream_hmm.runtime.kafka.topics import Topic

_RECORD_FRAMING = 24
_HEADER_FRAMING = 10
_RETRY_MS = 20  # A broker that is still finishing the last transaction asks for a retry.

Headers = list[tuple[str, bytes]]
Payloads = Sequence[bytes | None]


@dataclass(frozen=True)
class Parcel:
    """Batches on their way to one partition."""

    topic: str
    partition: int
    batches: list[Any]


def pack(
    topic: Topic,
    partition: int,
    keys: Payloads,
    values: Payloads,
    headers: Sequence[Headers] | None = None,
    sizes: Ints | None = None,
) -> Parcel:
    """Cut records into batches that the topic takes. None may be over `topic.max_record_bytes`.

    `sizes` holds the bytes of each record's key, value and headers, where the caller has them.
    """
    if sizes is None:
        sizes = _lengths(keys) + _lengths(values)
        if headers:
            sizes += [sum(len(n) + len(v) + _HEADER_FRAMING for n, v in each) for each in headers]
    if len(sizes) and sizes.max() > topic.max_record_bytes:
        raise InputError(
            f"a record of {sizes.max():,} bytes is too large for {topic.name}: "
            "raise the topic's max.message.bytes"
        )
    ends = np.cumsum(sizes + _RECORD_FRAMING)
    batches, start = [], 0
    while start < len(keys):
        limit = (ends[start - 1] if start else 0) + topic.max_record_bytes
        cut = slice(start, max(start + 1, int(np.searchsorted(ends, limit, "right"))))
        batches.append(_batch(keys[cut], values[cut], headers[cut] if headers else repeat([])))
        start = cut.stop
    return Parcel(topic.name, partition, batches)


def _lengths(payloads: Payloads) -> Ints:
    return np.array([len(payload) if payload else 0 for payload in payloads], np.int64)


def _batch(keys: Payloads, values: Payloads, headers: Iterable[Headers]) -> Any:
    batch = BatchBuilder(2**31 - 1, DefaultRecordBatch.CODEC_SNAPPY, is_transactional=1)
    # `BatchBuilder.append` is Python around this compiled builder, and several times as slow.
    now = repeat(time.time_ns() // 1_000_000)
    deque(map(batch._builder.append, count(), now, keys, values, headers), maxlen=0)
    batch._relative_offset = len(keys)
    batch.close()
    return batch


def transactional_producer(
    settings: KafkaSettings, transactional_id: str
) -> AbstractAsyncContextManager[Any]:
    """Entering fences every earlier producer of this id, and settles its open transaction."""
    options = client_options(settings) | {"retry_backoff_ms": _RETRY_MS}
    return started(AIOKafkaProducer(transactional_id=transactional_id, **options))


async def commit(
    producer: Any,
    parcels: Iterable[Parcel],
    offsets: Mapping[Any, Any] | None = None,
    group: str | None = None,
) -> None:
    """Write all of it or none. After an error, which of the two happened is not known.

    The producer is then of no more use: start another, and read what was committed.
    """
    sending: list[asyncio.Task[None]] = []
    try:
        async with asyncio.timeout(PATIENCE_S):
            await producer.begin_transaction()
            sending += [asyncio.create_task(_send(producer, parcel)) for parcel in parcels]
            if offsets:
                noting = producer.send_offsets_to_transaction(offsets, group)
                sending.append(asyncio.create_task(noting))
            # aiokafka would commit after a failed send.
            await asyncio.gather(*sending)
            await producer.commit_transaction()
    except (AssertionError, errors.IllegalOperation) as error:
        raise errors.ProducerFenced from error  # That is how aiokafka sometimes reports it.
    finally:
        await cancel(*sending)


async def _send(producer: Any, parcel: Parcel) -> None:
    for batch in parcel.batches:
        await (await producer.send_batch(batch, parcel.topic, partition=parcel.partition))
