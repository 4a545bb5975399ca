"""A file that a run writes, and can cut back to where its last checkpoint left it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pydantic import BaseModel

from stream_hmm.errors import InputError
from stream_hmm.runtime.files.witness import witness


class Extent(BaseModel, frozen=True):
    """How much of an output file is safely on disk."""

    size: int = 0
    witness: str = ""


def check_target(target: Path | None, inputs: Iterable[Path | None]) -> None:
    """Raise, before any work, if `target` has no folder, is an input, or lies among them."""
    if target is None or (target.exists() and not target.is_file()):
        return
    if not target.parent.is_dir():
        raise InputError(f"cannot write {target}: the folder {target.parent} does not exist")
    for source in filter(None, inputs):
        path = Path("/dev/stdin") if str(source) == "-" else source
        if path.is_dir() and target.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{target} is inside the input folder {source}: write it elsewhere")
        same = path.exists() and target.exists() and target.samefile(path)
        if same or target.resolve() == path.resolve():
            raise InputError(f"writing {target} would overwrite {source}: choose another name")


class OutputFile:
    """Opened at the first write, so that a run which fails early leaves an older file alone."""

    def __init__(self, path: Path, resume_at: Extent | None = None) -> None:
        self._path = path
        self._file: IO[bytes] | None = None
        if resume_at and resume_at.size:
            self._resume(resume_at)

    @contextmanager
    def writing(self) -> Iterator[IO[bytes]]:
        try:
            self._file = self._file or self._path.open("wb")
            yield self._file
            self._file.flush()
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror or error}") from error

    def sync(self) -> Extent:
        """Force what has been written onto the disk."""
        with self.writing() as file, self._path.open("rb") as written:
            os.fsync(file.fileno())
            size = os.fstat(file.fileno()).st_size
            return Extent(size=size, witness=witness(written, size))

    def close(self) -> None:
        if self._file:
            # Every write is flushed, so only the bytes of a failure already raised can be left.
            with suppress(OSError):
                self._file.close()

    def _resume(self, extent: Extent) -> None:
        intact = False
        with suppress(FileNotFoundError), self._path.open("rb") as written:
            intact = witness(written, extent.size) == extent.witness
        if not intact:
            raise InputError(
                f"{self._path} is not the file that this state folder's run was writing: "
                "put that back, or start again with a new state folder"
            )
        os.truncate(self._path, extent.size)
        self._file = self._path.open("ab")
