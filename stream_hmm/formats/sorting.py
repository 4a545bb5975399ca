"""A stable sort by time that keeps in memory only what fits, and the rest in a temporary file."""

import io
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO

import numpy as np
import polars as pl

from stream_hmm.arrays import Ints
from stream_hmm.errors import InputError

RUN_BYTES = 64 * 2**20
_PIECE_BYTES = 2 * 2**20
_VIEW_BYTES = 16  # What polars spends on each string, beyond its own estimate.


@dataclass(slots=True)
class _Run:
    """Sorted events on disk, in pieces of equal length."""

    times: Ints
    piece_rows: int
    spans: list[tuple[int, int]] = field(default_factory=list)
    loaded: tuple[int, pl.DataFrame] | None = None

    def rows(self, file: IO[bytes], start: int, stop: int) -> Iterator[pl.DataFrame]:
        while start < stop:
            index, offset = divmod(start, self.piece_rows)
            if self.loaded is None or self.loaded[0] != index:
                file.seek(self.spans[index][0])
                self.loaded = index, pl.read_ipc(file.read(self.spans[index][1]))
            part = self.loaded[1].slice(offset, stop - start)
            start += len(part)
            yield part


class SortedEvents:
    """`add` frames, `seal`, and then read any range of the sorted whole."""

    def __init__(self, empty: pl.DataFrame, time: str) -> None:
        self._empty = self._held = empty
        self._time = time
        self._pending: list[pl.DataFrame] = []
        self._pending_bytes = self._length = 0
        self._runs: list[_Run] = []
        self._run_of_row = np.empty(0, np.uint16)
        self._file: IO[bytes] | None = None

    def __len__(self) -> int:
        return self._length

    def add(self, events: pl.DataFrame) -> None:
        self._pending.append(events)
        self._pending_bytes += _size(events)
        self._length += len(events)
        if self._pending_bytes > RUN_BYTES:
            self._spill()

    def seal(self) -> None:
        if not self._runs:
            self._held = self._sort_pending()
            return
        self._spill()
        numbers = np.arange(len(self._runs), dtype=np.uint16)
        runs = np.repeat(numbers, [len(run.times) for run in self._runs])
        times = np.concatenate([run.times for run in self._runs])
        for run in self._runs:
            run.times = np.empty(0, np.int64)
        self._run_of_row = runs[np.argsort(times, kind="stable")]

    def batches(self, size: int, start: int = 0) -> Iterator[pl.DataFrame]:
        if self._file is None:
            yield from self._held.slice(start).iter_slices(size)
            return
        taken = np.bincount(self._run_of_row[:start], minlength=len(self._runs))
        for first in range(start, len(self), size):
            wanted = np.bincount(self._run_of_row[first : first + size], minlength=len(taken))
            ranges = zip(self._runs, taken.tolist(), (taken + wanted).tolist(), strict=True)
            parts = [part for run, *span in ranges for part in run.rows(self._file, *span)]
            taken += wanted
            yield self._sorted(parts)

    def _sort_pending(self) -> pl.DataFrame:
        frames, self._pending, self._pending_bytes = self._pending, [], 0
        return self._sorted([self._empty, *frames])

    def _sorted(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        events = pl.concat(frames, how="diagonal")
        if events[self._time].is_sorted():
            return events
        return events.sort(self._time, maintain_order=True)

    def _spill(self) -> None:
        events = self._sort_pending()
        if not len(events):
            return
        piece_rows = max(1, len(events) * _PIECE_BYTES // _size(events))
        run = _Run(events[self._time].to_numpy().copy(), piece_rows)
        try:
            if self._file is None:
                # It has no name, so even a killed process leaves nothing behind.
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, _close, self._file)
            for piece in events.iter_slices(piece_rows):
                content = io.BytesIO()
                piece.write_ipc(content, compression="lz4")
                run.spans.append((self._file.tell(), self._file.write(content.getbuffer())))
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"cannot sort the input in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room"
            ) from error
        self._runs.append(run)


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk, closing tries the failed write again.
        file.close()


def _size(events: pl.DataFrame) -> int:
    strings = sum(dtype == pl.String for dtype in events.dtypes)
    return int(events.estimated_size()) + _VIEW_BYTES * strings * len(events)
