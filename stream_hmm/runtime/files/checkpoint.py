"""The state folder: one SQLite database, locked for as long as a run has it open."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, ValidationError

from stream_hmm.errors import InputError, explain
from stream_hmm.formats.decoder import Decoder
from stream_hmm.formats.journal import Journal
from stream_hmm.runtime.files.follow import Place
from stream_hmm.runtime.files.output_file import Extent
from stream_hmm.stream.counts import Counts

if TYPE_CHECKING:  # `publish` reads files too, and has no use for Numba.
    from stream_hmm.stream.monitor import Monitor

FORMAT_VERSION = 1
DATABASE = "state.sqlite"
_TABLES = """
CREATE TABLE IF NOT EXISTS keys (key TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS run (id INTEGER PRIMARY KEY, bookmark TEXT, clock BLOB);
CREATE TABLE IF NOT EXISTS journal (step INTEGER PRIMARY KEY, state BLOB NOT NULL);
"""


class Bookmark(BaseModel):
    """How far a run has come, in its input and in its output files."""

    model_config = ConfigDict(extra="forbid")

    job: str
    """A digest of the input and of how it is read. Another job cannot resume this one."""
    events_done: int = 0
    place: Place = Place()
    out: Extent = Extent()
    rejects: Extent = Extent()
    counts: Counts = Counts()


class Checkpoints:
    def __init__(self, folder: Path, monitor: "Monitor[Any]", decoder: Decoder | None) -> None:
        self._folder, self._snapshots, self._decoder = folder, monitor.snapshots, decoder
        self._journal = Journal(decoder) if decoder else None
        with self._explained():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # State holds users' text.
            self._database = sqlite3.connect(folder / DATABASE, timeout=0)
        try:
            self._prepare()
        except InputError:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    def restore(self, job: str) -> Bookmark:
        """Fill the monitor and the decoder from the last commit, and return its bookmark."""
        with self._explained():
            saved = self._database.execute("SELECT bookmark, clock FROM run").fetchone()
            if saved is None:
                return Bookmark(job=job)
            bookmark = Bookmark.model_validate_json(saved[0])
            if bookmark.job != job:
                raise InputError(
                    f"{self._folder} holds a run with other input or other [input] settings: "
                    "use a new state folder, or --follow for a file that grows"
                )
            records = self._database.execute("SELECT key, record FROM keys")
            self._snapshots.restore(saved[1], records)
            if self._decoder:
                for [state] in self._database.execute("SELECT state FROM journal ORDER BY step"):
                    self._decoder.apply(state)
        return bookmark

    def commit(self, bookmark: Bookmark, changed: set[str]) -> None:
        """Save the bookmark and the changed keys: all of it or, after a failure, none."""
        keys = list(changed)
        records = list(zip(keys, self._snapshots.save_keys(keys), strict=True))
        run = (bookmark.model_dump_json(), self._snapshots.save_clock())
        entry = self._journal.next_entry() if self._journal else None
        with self._explained(), self._database as database:
            database.executemany("REPLACE INTO keys VALUES (?, ?)", (r for r in records if r[1]))
            gone = ((key,) for key, record in records if record is None)
            database.executemany("DELETE FROM keys WHERE key = ?", gone)
            database.execute("REPLACE INTO run VALUES (0, ?, ?)", run)
            if entry:
                database.execute("DELETE FROM journal WHERE step >= ?", [entry.step])
                database.execute("INSERT INTO journal VALUES (?, ?)", entry)

    def _prepare(self) -> None:
        with self._explained():
            self._database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            [version] = self._database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise InputError(f"{self._folder} has state format {version}: upgrade stream-hmm")
            self._database.executescript(
                f"PRAGMA journal_mode = WAL; PRAGMA user_version = {FORMAT_VERSION}; {_TABLES}"
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            raise InputError(f"the state in {self._folder} is damaged: {explain(error)}") from error
        except (OSError, sqlite3.Error) as error:
            busy = getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY"
            cause = "another run is using it" if busy else error
            raise InputError(f"cannot use the state folder {self._folder}: {cause}") from error
