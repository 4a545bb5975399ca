"""The files behind a path: in folders and archives, compressed or not."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from stream_hmm.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STANDARD_INPUT = Path("-")
_HEAD_BYTES = 2**16
# Reddit's dumps are compressed with a window of 2 GiB.
_ZSTD_OPTIONS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: zstd.open(file, options=_ZSTD_OPTIONS),
}
_FAULTS = (
    OSError,
    EOFError,
    UnicodeError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    tarfile.TarError,
    zipfile.BadZipFile,
)


@dataclass(slots=True)
class File:
    name: str
    head: bytes
    """Its first bytes, decompressed."""
    rest: IO[bytes]
    given: bool
    """Whether the user named it, as opposed to a folder or an archive that holds it."""
    path: str | None
    """Where it lies on a disk, if it is not compressed."""
    progress: Callable[[], int] = int
    """How many stored bytes of its `Input` have been read."""

    def read(self, most: int) -> bytes:
        with reading(self.name):
            return self.head if len(self.head) < _HEAD_BYTES else self.stream().read(most)

    def stream(self) -> IO[bytes]:
        if self.path:
            self.rest.seek(0)
            return self.rest
        return io.BufferedReader(_Rejoined(self.head, self.rest, self.name), _HEAD_BYTES)


class _Rejoined(io.RawIOBase):
    """A stream with the bytes that were read to recognise it put back."""

    def __init__(self, head: bytes, rest: IO[bytes], name: str) -> None:
        self._head, self._rest, self._name = io.BytesIO(head), rest, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with reading(self._name):
            return self._head.readinto(buffer) or self._rest.readinto(buffer)  # type: ignore[attr-defined]


class Input:
    """One path. It can be walked again, so a pipe is first copied to a temporary file."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.name = "standard input" if path == STANDARD_INPUT else str(path)
        self._path, self._copy = path, None
        with reading(self.name):
            if path == STANDARD_INPUT or not (path.is_dir() or path.is_file()):
                piped = path == STANDARD_INPUT
                pipe = sys.stdin.buffer if piped else stack.enter_context(path.open("rb"))
                self._copy = stack.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
                shutil.copyfileobj(pipe, self._copy)
                self._copy.flush()
                self._path = Path(self._copy.name)
            self._paths = (
                list(_walk(str(path), set())) if self._path.is_dir() else [str(self._path)]
            )
            self._sizes = [os.path.getsize(found) for found in self._paths]  # noqa: PTH202
        self.size = sum(self._sizes)

    def files(self) -> Iterator[File]:
        done = 0
        for path, size in zip(self._paths, self._sizes, strict=True):
            given = path == str(self._path)
            name = self.name if given else path
            with reading(name), open(path, "rb") as stored:  # noqa: PTH123
                for file in _unpacked(name, stored, given=given, on_disk=True):
                    file.progress = partial(_position, stored, done, size)
                    yield file
            done += size


def _position(stored: IO[bytes], before: int, size: int) -> int:
    return before + (size if stored.closed else stored.tell())


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {name}: {cause}") from error


def _hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX")) and name not in (".", "..")


def _walk(folder: str, seen: set[tuple[int, int]]) -> Iterator[str]:
    status = Path(folder).stat()
    if (status.st_dev, status.st_ino) in seen:  # A link led back here.
        return
    seen.add((status.st_dev, status.st_ino))
    with os.scandir(folder) as entries:
        visible = sorted(
            (entry for entry in entries if not _hidden(entry.name)), key=lambda e: e.name
        )
    for entry in visible:
        if entry.is_dir():
            yield from _walk(entry.path, seen)
        elif entry.is_file():
            yield entry.path


def _unpacked(name: str, stored: IO[bytes], *, given: bool, on_disk: bool) -> Iterator[File]:
    """An archive's files, or else the file itself. Archives within archives stay shut."""
    head = stored.read(_HEAD_BYTES)
    if on_disk and head.startswith(b"PK\x03\x04"):
        yield from _zipped(name, stored)
        return
    file = File(name, head, stored, given, stored.name if on_disk else None)
    for magic, decompress in _DECOMPRESSORS.items():
        if head.startswith(magic):
            plain = decompress(file.stream())
            file = File(name, plain.read(_HEAD_BYTES), plain, given, None)
    if not on_disk or file.head[257:262] != b"ustar" or b"\0" not in file.head[:257]:
        yield file
        return
    with tarfile.open(fileobj=file.stream(), mode="r|") as archive:
        for member in archive:
            visible = member.isfile() and not any(map(_hidden, member.name.split("/")))
            if visible and (content := archive.extractfile(member)):
                yield from _unpacked(f"{name}/{member.name}", content, given=False, on_disk=False)


def _zipped(name: str, stored: IO[bytes]) -> Iterator[File]:
    with zipfile.ZipFile(stored) as archive:
        members = sorted(archive.namelist())
        if "[Content_Types].xml" in members:
            raise InputError(f"{name} is a workbook or a document: save it as CSV")
        for member in members:
            if member.endswith("/") or any(map(_hidden, member.split("/"))):
                continue
            try:
                content = archive.open(member)
            except RuntimeError as error:  # Encrypted, or compressed in an unknown way.
                raise InputError(f"cannot read {name}: {error}") from error
            with content:
                yield from _unpacked(f"{name}/{member}", content, given=False, on_disk=False)
