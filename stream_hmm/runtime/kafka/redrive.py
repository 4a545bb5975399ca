"""Sends dead letters to the input topic again, each at most once.

The dead-letter topic is left as it is. The ledger lists the letters that have been sent, so those
that are still unusable get another try at every run.
"""

import zlib
from collections import Counter
from contextlib import nullcontext, suppress
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from stream_hmm.arrays import Ints
from stream_hmm.config.document import Config
from stream_hmm.errors import InputError
from stream_hmm.formats.decoder import Decoder
from stream_hmm.formats.settings import InputSettings
from stream_hmm.runtime.kafka.connection import connect, explained
from stream_hmm.runtime.kafka.dead_letters import DeadLetter
from stream_hmm.runtime.kafka.publish.ledger import Ledger
from stream_hmm.runtime.kafka.publish.memory import Memory
from stream_hmm.runtime.kafka.publish.relay import relay_ledger
from stream_hmm.runtime.kafka.publish.target import Target, live_decoder
from stream_hmm.runtime.kafka.reader import Reader, Record, reading
from stream_hmm.runtime.kafka.topics import describe_topic
from stream_hmm.stream.counts import Counts

_AT_ONCE = 20_000
_SENT = "sent/"
_MOST_REASONS = 100


class Redrive:
    """One run. In `counts`, `processed` is sent now, `duplicate` before, and `rejected` stays."""

    def __init__(self, config: Config, *, dry_run: bool = False) -> None:
        self._config, self._dry_run = config, dry_run
        self._names = config.kafka.names(config.monitor, config.name)
        self._decoders: dict[str, Decoder] = {}
        self._wire = Decoder(config.settings.event_schema(), InputSettings())
        self._daemons_decoder = self._wire
        with suppress(InputError):  # A format of files.
            if (mapped := live_decoder(config)).stateless:
                self._daemons_decoder = mapped
        self.counts = Counts()
        self.reasons: Counter[str] = Counter()

    async def run(self) -> None:
        config, name = self._config, self._names.dead_letters
        with explained():
            async with connect(config.kafka) as self._admin, reading(config.kafka) as reader:
                if not (topic := await describe_topic(self._admin, name)):
                    raise InputError(f"there is no topic {name}: has this deployment run?")
                self._target = await Target.prepare(config, self._admin)
                self._ledger = await Ledger.prepare(config, self._admin, "redrive", name)
                async with nullcontext() if self._dry_run else self._ledger.owned():
                    if self._dry_run:
                        await self._ledger.read()
                    for partition in range(topic.partitions):
                        await self._drain(reader(name, partition))

    async def _drain(self, reader: Reader) -> None:
        prefix = f"{_SENT}{reader.partition}/"
        lists = {
            name: set(np.frombuffer(zlib.decompress(entry), "<i8").tolist())
            for name, entry in self._ledger.entries.items()
            if name.startswith(prefix)
        }
        sent: set[int] = set().union(*lists.values())
        met: set[int] = set()
        reader.seek(await reader.offset_at("earliest"))
        end = await reader.offset_at("latest")
        while reader.position < end:
            records = {_mark(record): record for record in await reader.read(_AT_ONCE)}
            met |= (repeats := sent & records.keys())
            self.counts.duplicate += len(repeats)
            letters = [
                (mark, letter)
                for mark, record in records.items()
                if mark not in repeats and (letter := self._letter(record))
            ]
            for topic, run in groupby(letters, lambda each: each[1].topic):
                await self._send(prefix, dict(run), await self._decoder(topic))
        expired = [name for name, marks in lists.items() if marks.isdisjoint(met)]
        if expired and not self._dry_run:
            await self._ledger.commit(list, dict.fromkeys(expired))

    def _letter(self, record: Record) -> DeadLetter | None:
        try:
            letter = DeadLetter.read(record)
        except (KeyError, ValueError, AttributeError):
            self.counts.ignore({"not a dead letter": 1})
            return None
        if letter.kind == "input" and not letter.truncated:
            return letter
        self.counts.ignore({"cut short" if letter.kind == "input" else "an output": 1})
        return None

    async def _decoder(self, topic: str) -> Decoder:
        """For a topic that `publish` relays, one that knows the parents that it has followed."""
        if topic == self._names.input:
            return self._daemons_decoder
        if topic not in self._decoders:
            self._decoders[topic] = live_decoder(self._config)
            ledger = await relay_ledger(self._config, self._admin, topic)
            await ledger.read()
            Memory(ledger, self._decoders[topic])
        return self._decoders[topic]

    async def _send(self, prefix: str, letters: dict[int, DeadLetter], decoder: Decoder) -> None:
        marks, batch = np.array(list(letters), "<i8"), list(letters.values())
        events, rows = self._decode(batch, decoder)
        if len(rows) and not self._dry_run:
            homes = self._homes(events, [batch[row] for row in rows.tolist()])
            entry = {f"{prefix}{marks[rows[0]]}": zlib.compress(marks[rows].tobytes())}
            await self._ledger.commit(partial(self._target.parcels, events, homes), entry)
        self.counts.processed += len(rows)

    def _decode(self, letters: list[DeadLetter], decoder: Decoder) -> tuple[pl.DataFrame, Ints]:
        """The events, with each one's letter. One that `publish` had converted needs no mapping."""
        topic = letters[0].topic
        decoded = decoder.records([letter.value for letter in letters], topic)
        self.counts.ignore(decoded.counts.ignored)
        rejects = {reject.position: reject.reason for reject in decoded.rejects}
        retried = np.array(sorted(rejects), np.int64)
        plain = self._wire.records([letters[row].value for row in retried.tolist()], topic)
        for row in retried[plain.rows].tolist():
            del rejects[row]
        self.counts.rejected += len(rejects)
        for reason in rejects.values():
            known = reason in self.reasons or len(self.reasons) < _MOST_REASONS
            self.reasons[reason if known else "others"] += 1
        rows = np.concatenate([decoded.rows, retried[plain.rows]])
        order = np.argsort(rows, kind="stable")
        return pl.concat([decoded.events, plain.events])[order], rows[order]

    def _homes(self, events: pl.DataFrame, letters: list[DeadLetter]) -> Ints:
        """A rightly keyed record goes back to its partition, whichever partitioner chose that."""
        homes, topic = self._target.partitions(events).copy(), self._target.topic
        keys = events[self._config.settings.event_schema().key].cast(pl.Binary)
        for row, (key, letter) in enumerate(zip(keys, letters, strict=True)):
            if (letter.topic, letter.key) == (topic.name, key):
                homes[row] = letter.partition % topic.partitions
        return homes


def _mark(record: Any) -> int:
    """Tells a letter from the others of its partition, even in a topic that was made anew."""
    return int(record.offset << 42 ^ record.timestamp) & (2**63 - 1)
