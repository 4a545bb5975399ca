"""Tails a log through rotation, truncation and restarts."""

import logging
import os
import re
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel

from stream_hmm.errors import InputError
from stream_hmm.runtime.files.lines import READ_BYTES, Chunk, LineCutter
from stream_hmm.runtime.files.witness import WITNESS_BYTES, bytes_before, witness

POLL_S = 0.05
_ROTATED_SUFFIX = re.compile(r"[._-](\d[\d._T-]*)")

log = logging.getLogger(__name__)


class Place(BaseModel, frozen=True):
    """How far a followed log has been read."""

    offset: int = 0
    line: int = 1
    witness: str = ""


class Follower:
    def __init__(self, path: Path, place: Place | None = None) -> None:
        self._path = path
        self.place = place or Place()
        """The end of the last chunk handed out."""

    def chunks(self) -> Iterator[Chunk]:
        """Whole lines as they are written, without end."""
        file = self._relocate() if self.place.offset else self._open(self._path)
        while True:
            with file:
                successor = yield from self._read(file)
            if successor is None:
                file = self._relocate()
            else:
                file, self.place = successor, Place()

    def _read(self, file: BinaryIO) -> Generator[Chunk, None, BinaryIO | None]:
        """Read a file until it has a successor, which is returned, or is truncated."""
        cutter = LineCutter(str(self._path), self.place.offset, self.place.line)
        seen = bytes_before(file, cutter.read_to)
        successor = None
        while True:
            file.seek(cutter.read_to)
            data = file.read(READ_BYTES)
            if bytes_before(file, cutter.read_to) != seen:
                if successor:
                    successor.close()
                return None
            seen = (seen + data[-WITNESS_BYTES:])[-WITNESS_BYTES:]
            for chunk in cutter.feed(data) if data or not successor else cutter.end():
                self.place = _place(file, cutter.offset, cutter.line)
                yield chunk
            if data:
                continue
            if successor:
                return successor
            # Once there is a successor, one more pass takes what was written in the meantime.
            if not (successor := self._successor(file)):
                time.sleep(POLL_S)

    def _successor(self, file: BinaryIO) -> BinaryIO | None:
        """The next generation of the log, once its writer has moved on to it."""
        ours = os.fstat(file.fileno())
        with suppress(FileNotFoundError):
            if os.path.samestat(ours, self._path.stat()):
                return None
        generations = self._generations()
        at = next((i for i, (_, s) in enumerate(generations) if os.path.samestat(ours, s)), None)
        for index, (path, status) in enumerate(generations):
            if at is None:
                later = path == self._path or status.st_mtime_ns > ours.st_mtime_ns
            else:
                later = index > at
            if later and status.st_size:
                with suppress(FileNotFoundError):
                    return path.open("rb", buffering=0)
        return None

    def _relocate(self) -> BinaryIO:
        """The generation that holds our place or, failing that, the log from its start."""
        for path, _ in reversed(self._generations()):
            file = self._open(path)
            if _place(file, self.place.offset, self.place.line) == self.place:
                return file
            file.close()
        if self.place.offset:
            log.warning(
                "%s was truncated or replaced after line %d, and has no plain copy beside it: "
                "reading it from its start",
                *(self._path, self.place.line - 1),
            )
        self.place = Place()
        return self._open(self._path)

    def _generations(self) -> list[tuple[Path, os.stat_result]]:
        """The rotated files, such as `log.1` or `log-20240131`, oldest first, then the log."""
        ranked = []
        for path in self._path.parent.iterdir():
            suffix = path.name.removeprefix(self._path.name)
            if path.name != suffix and (not suffix or _ROTATED_SUFFIX.fullmatch(suffix)):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    counter = int(suffix[1:]) if suffix[1:].isdigit() and len(suffix) < 5 else 0
                    ranked.append(
                        ((not suffix, status.st_mtime_ns, -counter, suffix), path, status)
                    )
        return [(path, status) for _, path, status in sorted(ranked)]

    @staticmethod
    def _open(path: Path) -> BinaryIO:
        try:
            return path.open("rb", buffering=0)
        except OSError as error:
            raise InputError(f"cannot follow {path}: {error.strerror}") from error


def _place(file: BinaryIO, offset: int, line: int) -> Place:
    return Place(offset=offset, line=line, witness=witness(file, offset))
