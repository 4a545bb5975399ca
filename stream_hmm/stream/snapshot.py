"""State as bytes: one record a key, and one for the clock. All numbers are little-endian.

A key's record is a header (format version, model fingerprint, width of the filter's row), then
its `LIFE`, recent ids and lasting fields, then the filter's row, then its note as JSON, if any.
"""

from collections.abc import Iterable
from itertools import islice

import numpy as np
from pydantic_core import from_json, to_json

from stream_hmm.arrays import Records
from stream_hmm.errors import InputError
from stream_hmm.stream.admission import LIFE, NO_SLOT
from stream_hmm.stream.clock import CLOCK
from stream_hmm.stream.keys import KeyTable

STATE_VERSION = 1
_KEYS_AT_ONCE = 20_000


class Snapshots:
    """Saves and restores the keys of one table."""

    def __init__(self, table: KeyTable, monitor: str, fingerprint: str) -> None:
        self._table = table
        self._monitor = monitor.encode()[:1]
        self._model = int(fingerprint, 16)
        self._width = table.filters.shape[1]
        self._head = np.dtype(
            [
                ("version", "u1"),
                ("monitor", "S1"),
                ("model", "<u8"),
                ("width", "<u4"),
                ("life", LIFE),
                ("recent", "<i8", table.recent.shape[1:]),
                ("lasting", table.lasting.dtype),
            ]
        )
        self._whole = np.dtype([("head", self._head), ("filter", "<f8", (self._width,))])

    def save_clock(self) -> bytes:
        return bytes([STATE_VERSION]) + self._monitor + self._table.clock.tobytes()

    def save_keys(self, keys: list[str]) -> list[bytes | None]:
        """Each key's record, or None for one that is not open."""
        table = self._table
        slots = table.slots(keys)
        records = np.zeros(len(keys), self._whole)
        head = records["head"]
        head["version"], head["monitor"] = STATE_VERSION, self._monitor
        head["model"], head["width"] = self._model, self._width
        head["life"], head["recent"] = table.lives[slots], table.recent[slots]
        head["lasting"], records["filter"] = table.lasting[slots], table.filters[slots]
        fixed = records.view(f"V{records.itemsize}").tolist()
        notes = table.notes
        return [
            None if slot == NO_SLOT else record + to_json(notes[slot]) if slot in notes else record
            for slot, record in zip(slots.tolist(), fixed, strict=True)
        ]

    def restore(self, clock: bytes, records: Iterable[tuple[str, bytes]]) -> None:
        """Fill an empty table from a saved clock and the latest record of each open key."""
        self._check("the clock", clock, 2 + CLOCK.itemsize)
        self._table.clock[:] = np.frombuffer(clock, CLOCK, count=1, offset=2)
        pending = iter(records)
        while some := dict(islice(pending, _KEYS_AT_ONCE)):
            self._restore_keys(some)
        self._table.reindex()

    def _restore_keys(self, records: dict[str, bytes]) -> None:
        table, size = self._table, self._head.itemsize
        heads = self._heads(records)
        slots = table.reopen(list(records), heads["life"])
        table.recent[slots], table.lasting[slots] = heads["recent"], heads["lasting"]
        ends = (size + 8 * heads["width"].astype(np.int64)).tolist()
        for (key, record), slot, end in zip(records.items(), slots.tolist(), ends, strict=True):
            if len(record) != end:
                table.notes[slot] = self._note(key, record[end:])
        ours = (heads["model"] == self._model) & (heads["width"] == self._width)
        rows = [
            record[size : self._whole.itemsize]
            for record, keep in zip(records.values(), ours.tolist(), strict=True)
            if keep
        ]
        filters = np.frombuffer(b"".join(rows), "<f8")
        table.filters[slots[ours]] = filters.reshape(len(rows), self._width)

    def _heads(self, records: dict[str, bytes]) -> Records:
        size, prefix = self._head.itemsize, bytes([STATE_VERSION]) + self._monitor
        for key, record in records.items():
            if len(record) < size or not record.startswith(prefix):
                self._check(f"key {key!r}", record, size)
        return np.frombuffer(b"".join([record[:size] for record in records.values()]), self._head)

    def _check(self, owner: str, record: bytes, size: int) -> None:
        if record and record[0] != STATE_VERSION:
            cause = f"has format {record[0]}, from a later release or another program"
        elif len(record) > 1 and record[1:2] != self._monitor:
            cause = "belongs to another kind of monitor"
        elif len(record) < size:
            cause = "is cut short"
        else:
            return
        raise InputError(f"the saved state of {owner} {cause}")

    @staticmethod
    def _note(key: str, encoded: bytes) -> object:
        try:
            return from_json(encoded)
        except ValueError as error:
            raise InputError(f"the saved state of key {key!r} is damaged") from error
