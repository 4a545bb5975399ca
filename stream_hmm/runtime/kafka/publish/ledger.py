"""A job's progress, committed with what it sends, so that it resumes exactly once.

Every job of a deployment keeps its entries in one compacted topic, keyed `JOB/ENTRY`.
"""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Self
from uuid import uuid4

from stream_hmm.config.document import Config
from stream_hmm.errors import InputError
from stream_hmm.runtime.kafka.connection import TRANSIENT, describe, raise_if_forbidden
from stream_hmm.runtime.kafka.reader import Record, reading
from stream_hmm.runtime.kafka.retrying import persist
from stream_hmm.runtime.kafka.topics import COMPACTED, Topic, ensure_topic
from stream_hmm.runtime.kafka.transactions import Parcel, commit, pack, transactional_producer

_FORMAT = b"\x01"
_LAST_COMMIT = "commit"
_MOST_REFUSALS = 5
_GRACE_S = 5

Changes = Mapping[str, bytes | None]


class Ledger:
    def __init__(self, config: Config, topic: Topic, role: str, subject: str) -> None:
        self._settings, self._topic = config.kafka, topic
        self._names = config.kafka.names(config.monitor, config.name)
        digest = hashlib.sha256(f"{self._names.input}/{subject}".encode()).hexdigest()[:24]
        self._role, self._job = role, f"{role}-{digest}"
        self._producer: Any = None
        self._connection = AsyncExitStack()
        self.entries: dict[str, bytes] = {}
        """As committed."""

    @property
    def max_entry_bytes(self) -> int:
        return self._topic.max_record_bytes - 200

    @classmethod
    async def prepare(cls, config: Config, admin: Any, role: str, subject: str) -> Self:
        """The ledger of the job that has this role, such as `publish`, and reads `subject`."""
        name = f"{config.kafka.names(config.monitor, config.name).group}.progress"
        topic = await ensure_topic(admin, config.kafka, name, 1, COMPACTED)
        if topic.cleanup_policy != "compact":
            raise InputError(f"{name} would forget what has been sent: set cleanup.policy=compact")
        return cls(config, topic, role, subject)

    async def read(self) -> None:
        entries: dict[str, bytes] = {}
        prefix = f"{self._job}/".encode()

        def take(records: list[Record]) -> None:
            for record in records:
                if record.key and record.key.startswith(prefix):
                    _apply(entries, {record.key[len(prefix) :].decode(): self._unwrap(record)})

        async with reading(self._settings) as reader:
            await reader(self._topic.name, 0).read_all(take)
        self.entries = entries

    @asynccontextmanager
    async def owned(self) -> AsyncIterator[None]:
        """Fence any earlier run of the job, and then read what it committed."""
        async with self._connection:
            await self._take_over()
            yield

    async def commit(
        self,
        make_parcels: Callable[[], list[Parcel]],
        changes: Changes,
        offsets: Mapping[Any, int] | None = None,
    ) -> None:
        """Send the parcels and change the entries, once, through an outage of any length.

        Each attempt needs new parcels, as sending stamps them with the producer. A change to None
        deletes. `offsets` are for lag tools to show, and are never read back.
        """
        before, changes = self.entries.get(_LAST_COMMIT), {_LAST_COMMIT: uuid4().bytes, **changes}
        keys = [f"{self._job}/{name}".encode() for name in changes]
        values = [None if value is None else _FORMAT + value for value in changes.values()]
        refusals = 0

        async def attempt() -> None:
            nonlocal refusals
            if self._producer is None:
                await self._take_over()
            if self.entries.get(_LAST_COMMIT) == changes[_LAST_COMMIT]:
                return  # The attempt that seemed to fail went through.
            if self.entries.get(_LAST_COMMIT) != before:
                raise InputError(f"another {self._role} of the same input has taken over")
            parcels = [*make_parcels(), pack(self._topic, 0, keys, values)]
            try:
                await self._write(parcels, changes, offsets)
            except TRANSIENT as error:
                self._producer, refusals = None, refusals + 1
                raise_if_forbidden(error)
                if refusals == _MOST_REFUSALS:
                    raise InputError(f"Kafka refuses the records: {describe(error)}") from error
                raise

        await persist(attempt, "sending")

    async def clear(self) -> None:
        """Forget the job, as though it had never run."""
        if self.entries:
            await self.commit(list, dict.fromkeys(self.entries))

    async def _write(
        self, parcels: list[Parcel], changes: Changes, offsets: Mapping[Any, int] | None
    ) -> None:
        group = f"{self._names.group}.{self._role}"

        async def write() -> None:
            await commit(self._producer, parcels, offsets, group)
            _apply(self.entries, changes)

        writing = asyncio.create_task(write())
        try:
            await asyncio.shield(writing)
        finally:
            # A transaction that an interrupt left open would hold up the daemon for a minute.
            await asyncio.wait([writing], timeout=_GRACE_S)

    async def _take_over(self) -> None:
        await self._connection.aclose()
        starting = transactional_producer(self._settings, self._names.transactional_id(self._job))
        producer = await self._connection.enter_async_context(starting)
        await self.read()
        self._producer = producer

    def _unwrap(self, record: Record) -> bytes | None:
        if record.value is not None and not record.value.startswith(_FORMAT):
            raise InputError(f"{self._topic.name} is in a later format: upgrade stream-hmm")
        return record.value and record.value[len(_FORMAT) :]


def _apply(entries: dict[str, bytes], changes: Changes) -> None:
    for name, value in changes.items():
        if value is None:
            entries.pop(name, None)
        else:
            entries[name] = value
