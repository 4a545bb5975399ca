"""From Kafka records to events, with the rules that only a topic has."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import polars as pl

from stream_hmm.config.document import Config
from stream_hmm.formats.decoded import Decoded, Reject
from stream_hmm.formats.decoder import Decoder
from stream_hmm.formats.settings import InputSettings
from stream_hmm.runtime.kafka.reader import Record
from stream_hmm.stream.counts import Counts

WIRE_HEADER = ("stream-hmm-format", b"wire")
"""Marks a record that `publish` has converted, to which `[input]` no longer applies."""


class RecordDecoder:
    """Decodes each record on its own, so it has no state to save."""

    def __init__(self, config: Config, topic: str, *, partitioned: bool) -> None:
        schema = config.settings.event_schema()
        self._topic, self._key, self._partitioned = topic, schema.key, partitioned
        self._wire = Decoder(schema, InputSettings())
        self._mapped: Decoder | None = None
        # Any other `[input]` describes what `publish` reads, and it sends the wire format.
        if config.input != InputSettings() and config.input.format in ("auto", "jsonl"):
            mapped = Decoder(schema, config.input)
            self._mapped = mapped if mapped.stateless else None

    def decode(self, records: Sequence[Record]) -> Decoded:
        """Rejects are in order, and their positions are indices into `records`."""
        runs = list(self._decode_runs(records))
        decoded = runs[0] if len(runs) == 1 else _joined(runs)
        if self._partitioned and len(decoded.rows):
            decoded = self._without_miskeyed(decoded, records)
        rejects = sorted(
            map(with_framing_named, decoded.rejects), key=lambda reject: reject.position
        )
        return replace(decoded, rejects=rejects)

    def diagnosis(self) -> str | None:
        """Where records were rejected: the fields found in them, and the setting to mend that."""
        return (self._mapped or self._wire).diagnosis()

    def _decode_runs(self, records: Sequence[Record]) -> Iterator[Decoded]:
        if self._mapped is None or not records:
            yield self._wire.records([record.value for record in records], self._topic)
            return
        for converted, run in groupby(records, lambda record: WIRE_HEADER in record.headers):
            decoder = self._wire if converted else self._mapped
            yield decoder.records([record.value for record in run], self._topic)

    def _without_miskeyed(self, decoded: Decoded, records: Sequence[Record]) -> Decoded:
        """Under any other Kafka key, a thread or session could be split over partitions."""
        keys = [record.key for record in records]
        if len(decoded.rows) < len(keys):
            keys = [keys[row] for row in decoded.rows.tolist()]
        ids = decoded.events[self._key].cast(pl.Binary)
        right = pl.Series(keys, dtype=pl.Binary).eq_missing(ids)
        if right.all():
            return decoded
        kept = right.to_numpy()
        reason = (
            f"the Kafka key is not the {self._key}, as it must be on a topic of several "
            "partitions; `stream-hmm publish` can set it"
        )
        miskeyed = [
            Reject(self._topic, row, reason, records[row].value or b"")
            for row in decoded.rows[~kept].tolist()
        ]
        decoded.counts.rejected += len(miskeyed)
        events = decoded.events.filter(right)
        return Decoded(events, decoded.counts, decoded.rejects + miskeyed, decoded.rows[kept])


def _joined(runs: list[Decoded]) -> Decoded:
    counts, rejects, rows, start = Counts(), [], [], 0
    for run in runs:
        counts.add(run.counts)
        rejects += [replace(reject, position=start + reject.position) for reject in run.rejects]
        rows.append(start + run.rows)
        start += run.counts.records + len(run.rows)
    return Decoded(pl.concat(run.events for run in runs), counts, rejects, np.concatenate(rows))


def with_framing_named(reject: Reject) -> Reject:
    if len(reject.raw) > 5 and reject.raw.startswith(b"\0\0"):
        reason = "has Schema Registry framing (a zero byte and a schema id); send plain JSON"
        return replace(reject, reason=reason)
    return reject
