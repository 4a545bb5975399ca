"""Cuts bytes, as they arrive, into whole lines."""

import gzip
import io
import queue
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from stream_hmm.errors import InputError
from stream_hmm.formats.limits import MAX_LINE_BYTES

READ_BYTES = 4 << 20
_PIPE_BYTES = 1 << 16


class Chunk(NamedTuple):
    """Whole lines, with the name of their source and the number of the first."""

    lines: bytes
    source: str
    first_line: int


class LineCutter:
    """Holds back a half-written line. Of one that is too long it keeps just enough to reject it."""

    def __init__(self, source: str, offset: int = 0, line: int = 1) -> None:
        self.source = source
        self.offset = offset
        """Where the first line that has not been handed out starts."""
        self.line = line
        self.read_to = offset
        self._held = b""

    def feed(self, data: bytes) -> Iterator[Chunk]:
        self.read_to += len(data)
        whole, newline, rest = data.rpartition(b"\n")
        lines = b"".join((self._held, whole, newline)) if newline else b""
        self._held = (rest if newline else self._held + rest)[: MAX_LINE_BYTES + 2]
        if lines:
            chunk = Chunk(lines, self.source, self.line)
            self.offset = self.read_to - len(rest)
            self.line += lines.count(b"\n")
            yield chunk

    def end(self) -> Iterator[Chunk]:
        """The last line, where the source ends without a newline."""
        if self._held:
            self.read_to -= 1
            yield from self.feed(b"\n")


def standard_input() -> Iterator[Chunk]:
    """Lines of plain or gzipped standard input: at once when it trickles, in bulk when it pours."""
    arrivals: queue.Queue[bytes | Exception] = queue.Queue(READ_BYTES // _PIPE_BYTES)
    threading.Thread(target=_pump, args=(arrivals,), daemon=True).start()
    cutter = LineCutter("standard input")
    while True:
        pieces = [arrivals.get()]
        with suppress(queue.Empty):
            while len(pieces) < arrivals.maxsize:
                pieces.append(arrivals.get_nowait())
        yield from cutter.feed(b"".join(piece for piece in pieces if isinstance(piece, bytes)))
        if isinstance(pieces[-1], Exception):
            raise InputError(f"cannot read standard input: {pieces[-1]}")
        if not pieces[-1]:
            yield from cutter.end()
            yield Chunk(b"", cutter.source, cutter.line)  # Ends a table's row that is still open.
            return


def _pump(arrivals: queue.Queue[bytes | Exception]) -> None:
    try:
        # A reader of its own, since the interpreter cannot exit while a thread holds sys.stdin's.
        pipe = io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
        stream = gzip.GzipFile(fileobj=pipe) if pipe.peek(1).startswith(b"\x1f") else pipe
        while data := stream.read1(_PIPE_BYTES):
            arrivals.put(data)
        arrivals.put(b"")
    except (OSError, EOFError, zlib.error) as error:
        arrivals.put(error)
