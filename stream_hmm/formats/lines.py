"""Records laid end to end, one a line, so that they can be scanned as one array."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Self

import numpy as np

from stream_hmm.arrays import Bools, Bytes, Ints
from stream_hmm.formats.cells import Ledger
from stream_hmm.formats.decoded import Reject
from stream_hmm.formats.limits import MAX_LINE_BYTES

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
TOO_LONG = f"longer than {MAX_LINE_BYTES // 2**20} MiB"
_CHUNK_BYTES = 4 * 2**20
_CHUNK_LINES = 100_000


@dataclass(slots=True)
class Lines:
    data: bytes
    """Ends in a newline, unless it is empty."""
    starts: Ints
    ends: Ints
    """Where each line stops, short of its CR and LF."""
    place: Callable[[int], tuple[str, int]]
    """The source and the position of the record at an index."""
    originals: Sequence[bytes] | None = None
    """The records as they came, if the lines are not that."""

    @classmethod
    def of_chunk(cls, chunk: bytes, source: str, first_line: int) -> Self:
        data = chunk + b"\n" if chunk and not chunk.endswith(b"\n") else chunk
        return cls(data, *_bounds(data), lambda index: (source, first_line + index))

    @classmethod
    def of_values(
        cls,
        values: Sequence[bytes],
        place: Callable[[int], tuple[str, int]],
        originals: Sequence[bytes] | None = None,
    ) -> Self:
        """JSON values, which may be indented over several lines."""
        data = b"\n".join([*values, b""])
        starts, ends = _bounds(data)
        if len(starts) != len(values):
            # Like a newline, a tab is white space between tokens and an error within a string.
            flat = [value.replace(b"\n", b"\t") for value in values]
            return cls.of_values(flat, place, originals or values)
        return cls(data, starts, ends, place, originals or values)

    def reject(self, index: int, reason: str) -> Reject:
        return Reject(*self.place(index), reason, self.original(index))

    def original(self, index: int) -> bytes:
        return self[index] if self.originals is None else self.originals[index]

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.ends[index]]

    @property
    def array(self) -> Bytes:
        return np.frombuffer(self.data, np.uint8)

    @property
    def longest(self) -> int:
        return int((self.ends - self.starts).max(initial=0))

    def each(self, rows: Ints) -> list[bytes]:
        bounds = zip(self.starts[rows].tolist(), self.ends[rows].tolist(), strict=True)
        return [self.data[start:end] for start, end in bounds]

    def joined(self, rows: Ints) -> bytes:
        """The lines at these ascending indexes, copied a run of neighbours at a time."""
        if len(rows) == len(self):
            return self.data
        breaks = np.diff(rows, prepend=-2, append=-2) != 1
        firsts, lasts = self.starts[rows[breaks[:-1]]], self.ends[rows[breaks[1:]]]
        runs = zip(firsts.tolist(), lasts.tolist(), strict=True)
        return b"\n".join([self.data[start:end] for start, end in runs])

    def count(self, marks: Bools) -> Ints:
        """How many of each line's bytes are marked."""
        return np.diff(np.searchsorted(np.flatnonzero(marks), self.ends), prepend=0)

    def usable(self, ledger: Ledger) -> Bools:
        """Account for the lines that are empty or too long, and mark the others."""
        lengths = self.ends - self.starts
        ledger.ignore("blank line", len(self) - int(np.count_nonzero(lengths)))
        for index in np.flatnonzero(lengths > MAX_LINE_BYTES).tolist():
            ledger.rejects.append(self.reject(index, TOO_LONG))
        return (lengths > 0) & (lengths <= MAX_LINE_BYTES)


def _bounds(data: bytes) -> tuple[Ints, Ints]:
    array = np.frombuffer(data, np.uint8)
    newlines = np.flatnonzero(array == ord("\n"))
    starts = np.concatenate(([0], newlines + 1))[:-1]
    return starts, newlines - (array[newlines - 1] == ord("\r"))


def chunks(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Whole lines, and the number of the first. A line past the limit keeps only its beginning."""
    first_line, longest = 1, MAX_LINE_BYTES + len(b"\r\n")
    while chunk := file.read(_CHUNK_BYTES):
        if not chunk.endswith(b"\n"):
            rest = file.readline(longest)
            chunk += rest
            while rest and not rest.endswith(b"\n"):
                rest = file.readline(longest)
        for piece, count in _few_lines(chunk):
            yield piece, first_line
            first_line += count


def _few_lines(chunk: bytes) -> Iterator[tuple[bytes, int]]:
    """Cut up a chunk of very short lines, whose rejects would be far larger than they are."""
    marks = np.frombuffer(chunk, np.uint8) == ord("\n")
    count = int(np.count_nonzero(marks)) + (not chunk.endswith(b"\n"))
    if count <= _CHUNK_LINES:
        yield chunk, count
        return
    middle = np.flatnonzero(marks)[count // 2] + 1
    yield from _few_lines(chunk[:middle])
    yield from _few_lines(chunk[middle:])
