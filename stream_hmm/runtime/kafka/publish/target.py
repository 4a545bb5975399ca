"""Lays events out as the records of a deployment's input topic."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from stream_hmm.arrays import Ints
from stream_hmm.config.document import Config
from stream_hmm.formats.decoder import Decoder
from stream_hmm.formats.wire import encode
from stream_hmm.runtime.kafka.decoding import WIRE_HEADER
from stream_hmm.runtime.kafka.publish.partitioners import Hash, hash_in_use, partitions_of
from stream_hmm.runtime.kafka.reader import reading
from stream_hmm.runtime.kafka.topics import Topic, ensure_topic
from stream_hmm.runtime.kafka.transactions import Parcel, pack

_HEADER_BYTES = 32


def live_decoder(config: Config) -> Decoder:
    settings = config.settings
    return Decoder(settings.event_schema(), config.input, idle_timeout_s=settings.idle_timeout_s)


@dataclass(frozen=True)
class Target:
    config: Config
    topic: Topic
    hash_keys: Hash

    @classmethod
    async def prepare(cls, config: Config, admin: Any) -> Self:
        name = config.kafka.names(config.monitor, config.name).input
        topic = await ensure_topic(admin, config.kafka, name)
        async with reading(config.kafka) as reader:
            hash_keys = await hash_in_use([reader(name, p) for p in range(topic.partitions)])
        return cls(config, topic, hash_keys)

    def partitions(self, events: pl.DataFrame) -> Ints:
        keys = events[self.config.settings.event_schema().key]
        return partitions_of(keys, self.topic.partitions, self.hash_keys)

    def parcels(self, events: pl.DataFrame, partitions: Ints | None = None) -> list[Parcel]:
        """Each partition's events in the order given, keyed, in the wire format, without labels."""
        if events.is_empty():
            return []
        partitions = self.partitions(events) if partitions is None else partitions
        schema = self.config.settings.event_schema()
        values = encode(self._without_gold_stance(events), schema)
        records = pl.DataFrame({"key": events[schema.key], "value": values}).cast(pl.Binary)
        return [
            self._parcel(partition, *records.filter(partitions == partition).get_columns())
            for partition in np.unique(partitions).tolist()
        ]

    def _parcel(self, partition: int, keys: pl.Series, values: pl.Series) -> Parcel:
        sizes = (keys.bin.size() + values.bin.size()).to_numpy().astype(np.int64) + _HEADER_BYTES
        headers = [[WIRE_HEADER]] * len(keys)
        return pack(self.topic, partition, keys.to_list(), values.to_list(), headers, sizes)

    def _without_gold_stance(self, events: pl.DataFrame) -> pl.DataFrame:
        """Beside a text, a stance is a label. Columns that hold nothing are left out as well."""
        if self.config.monitor == "rumours" and not self.config.rumours.use_given_stance:
            # The monitor takes a blank text for none, and then reads the stance.
            blank = ~pl.col("text").fill_null("").str.contains(r"[^\x00- ]")
            events = events.with_columns(stance=pl.when(blank).then("stance"))
        return pl.DataFrame([column for column in events if column.null_count() < len(column)])
