"""Publishes a user's own topic, however it is keyed, exactly once."""

import asyncio
import json
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from aiokafka import TopicPartition

from stream_hmm.arrays import Ints
from stream_hmm.config.document import Config
from stream_hmm.errors import InputError
from stream_hmm.formats.decoded import Decoded, Reject
from stream_hmm.runtime.kafka.connection import admin_client, connect, explained
from stream_hmm.runtime.kafka.dead_letters import DeadLetter, pack_dead_letters
from stream_hmm.runtime.kafka.decoding import with_framing_named
from stream_hmm.runtime.kafka.deployment import Deployment
from stream_hmm.runtime.kafka.publish.ledger import Ledger
from stream_hmm.runtime.kafka.publish.memory import Memory
from stream_hmm.runtime.kafka.publish.merge import Lane, merged
from stream_hmm.runtime.kafka.publish.target import Target, live_decoder
from stream_hmm.runtime.kafka.reader import Reader, Record, reading
from stream_hmm.runtime.kafka.retrying import persist
from stream_hmm.runtime.kafka.topics import describe_topic
from stream_hmm.runtime.kafka.transactions import Parcel
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.events import NO_TIME

_OFFSETS, _PROVEN = "offsets", "proven"
_IDLE_S = 0.1
_RECOUNT_PARTITIONS_S = 30
_UNUSABLE_TO_GIVE_UP = 200


async def relay_ledger(config: Config, admin: Any, topic: str) -> Ledger:
    return await Ledger.prepare(config, admin, "publish", f"topic {topic}")


class Relay:
    """Events, dead letters, offsets and followed parents go into one transaction."""

    def __init__(self, config: Config, topic: str, on_reject: Callable[[Reject], None]) -> None:
        names = config.kafka.names(config.monitor, config.name)
        if topic in (names.input, names.dead_letters):
            raise InputError(f"{topic} is where publish writes, so it cannot be the source")
        self._config, self._topic, self._on_reject = config, topic, on_reject
        self._decoder, self._clock_reader = live_decoder(config), live_decoder(config)
        self._lanes: list[Lane] = []
        self._recount_at = 0.0
        self.counts = Counts()

    async def run(self, *, again: bool = False, until_end: bool = False) -> None:
        with explained():
            async with connect(self._config.kafka) as admin:
                await self._count_partitions()
                self._dead_letters = (await Deployment.prepare(self._config, admin)).dead_letters
                self._target = await Target.prepare(self._config, admin)
                self._ledger = await relay_ledger(self._config, admin, self._topic)
            async with self._ledger.owned(), reading(self._config.kafka) as self._reader:
                if again:
                    await self._ledger.clear()
                self._memory = Memory(self._ledger, self._decoder)
                ends = await self._start()
                await persist(lambda: self._relay(ends if until_end else None), "reading")

    async def _start(self) -> list[int]:
        """Open each partition where the job left off. Returns their present ends."""
        saved = json.loads(self._ledger.entries.get(_OFFSETS, b"[]"))
        readers = [self._reader(self._topic, p) for p in range(await self._count_partitions())]
        for reader in readers:
            if reader.partition < len(saved):
                await self._resume(reader, saved[reader.partition])
            else:
                start = "earliest" if saved else self._config.kafka.start_from
                reader.seek(await reader.offset_at(start))
        self._lanes = list(map(Lane, readers))
        await self._ledger.commit(list, {_OFFSETS: self._offsets()})
        return [await reader.offset_at("latest") for reader in readers]

    async def _resume(self, reader: Reader, offset: int) -> None:
        if offset > await reader.high_watermark():
            raise InputError(f"{self._topic} has been made anew: --again reads it from its start")
        reader.seek(offset)

    async def _relay(self, ends: list[int] | None) -> None:
        lanes = self._lanes
        while not ends or any(lane.position < end for lane, end in zip(lanes, ends, strict=False)):
            await self._open_new_partitions()
            partitions, records = await merged(lanes, self._times_of)
            await (self._send(partitions, records) if records else asyncio.sleep(_IDLE_S))
        if self.counts.rejected and _PROVEN not in self._ledger.entries:
            raise self._refusal()

    async def _send(self, partitions: list[int], records: list[Record]) -> None:
        decoded = self._decoder.records([record.value for record in records], self._topic)
        decoded.counts.processed = len(decoded.events)
        self._check_usable(decoded)
        letters: dict[int, list[DeadLetter]] = {}
        for reject in map(with_framing_named, decoded.rejects):
            partition, record = partitions[reject.position], records[reject.position]
            place = (self._topic, partition, record.offset)
            letter = DeadLetter("input", record.key, record.value, reject.reason, *place)
            letters.setdefault(partition, []).append(letter)
            source = f"{self._topic}[{partition}]"
            self._on_reject(Reject(source, record.offset, reject.reason, reject.raw))

        def parcels() -> list[Parcel]:
            dead = [pack_dead_letters(self._dead_letters, *each) for each in letters.items()]
            return self._target.parcels(decoded.events) + dead

        changes = self._memory.changes() | {_OFFSETS: self._offsets()}
        if len(decoded.events) and _PROVEN not in self._ledger.entries:
            changes[_PROVEN] = b""
        lag = {TopicPartition(self._topic, p): lane.position for p, lane in enumerate(self._lanes)}
        try:
            await self._ledger.commit(parcels, changes, lag)
        finally:  # An interrupt lets the transaction finish.
            if self._ledger.entries[_OFFSETS] == changes[_OFFSETS]:
                self.counts.add(decoded.counts)

    def _check_usable(self, decoded: Decoded) -> None:
        """A first run with the wrong format must not turn a whole topic into dead letters."""
        unproven = decoded.events.is_empty() and _PROVEN not in self._ledger.entries
        if unproven and self.counts.rejected + decoded.counts.rejected >= _UNUSABLE_TO_GIVE_UP:
            raise self._refusal()

    def _refusal(self) -> InputError:
        return InputError(f"nothing in {self._topic} is usable. {self._decoder.diagnosis()}")

    def _offsets(self) -> bytes:
        return json.dumps([lane.position for lane in self._lanes]).encode()

    def _times_of(self, records: list[Record]) -> Ints:
        """From a decoder of its own, as the real one has to see the records in their turn."""
        times = np.full(len(records), NO_TIME)
        if len(self._lanes) > 1 and records:
            self._clock_reader.restore(b"")
            decoded = self._clock_reader.records([record.value for record in records], self._topic)
            time_field = self._config.settings.event_schema().time
            times[decoded.rows] = decoded.events[time_field].to_numpy()
        return times

    async def _open_new_partitions(self) -> None:
        if time.monotonic() > self._recount_at:
            for partition in range(len(self._lanes), await self._count_partitions()):
                self._lanes.append(Lane(self._reader(self._topic, partition)))

    async def _count_partitions(self) -> int:
        async with admin_client(self._config.kafka) as admin:
            topic = await describe_topic(admin, self._topic)
        if not topic:
            raise InputError(f"there is no topic {self._topic}")
        self._recount_at = time.monotonic() + _RECOUNT_PARTITIONS_S
        return topic.partitions
