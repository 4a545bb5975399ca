"""Where verdicts are kept: one SQLite file, which several programs can use at once."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from stream_hmm.config.document import Config
from stream_hmm.errors import InputError

FORMAT_VERSION = 1
_APPLICATION_ID = 0x484D4D56  # "HMMV"
_TABLES = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE IF NOT EXISTS verdicts (
    serial INTEGER PRIMARY KEY,
    saved_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    thread_id TEXT NOT NULL,
    is_rumour INTEGER CHECK (is_rumour IN (0, 1)),
    veracity TEXT,
    model TEXT,
    stratum TEXT,
    p_rumour REAL
);
CREATE TABLE IF NOT EXISTS census (
    model TEXT, day TEXT, stratum TEXT, threads INTEGER NOT NULL, PRIMARY KEY (model, day, stratum)
);
CREATE TABLE IF NOT EXISTS offsets (partition TEXT PRIMARY KEY, next INTEGER NOT NULL);
COMMIT;
"""

Census = Mapping[tuple[str, str], int]
"""The threads seen, by model and stratum."""


class Origin(NamedTuple):
    """What a model had said of a thread, and so which threads a verdict on it stands for."""

    model: str
    stratum: str
    p_rumour: float


class Verdict(NamedTuple):
    thread_id: str
    is_rumour: bool | None
    """None withdraws an earlier verdict, or passes over a thread that was offered for audit."""
    veracity: str | None = None
    origin: Origin | None = None
    """None unless the thread is known to have been flagged or drawn for audit."""


def store_path(config: Config) -> Path:
    return config.dashboard.verdicts or Path(f"{config.name}-verdicts.sqlite")


class VerdictStore:
    """A log of verdicts. Whatever a method writes is on disk when it returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._transaction() as database:
            [owner] = database.execute("PRAGMA application_id").fetchone()
            [version] = database.execute("PRAGMA user_version").fetchone()
            if not owner and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                database.executescript(_TABLES)
            elif owner != _APPLICATION_ID:
                raise InputError(f"{path} is some other database, not a file of verdicts")
            elif version > FORMAT_VERSION:
                raise InputError(f"{path} has verdict format {version}: upgrade stream-hmm")

    def add(self, verdicts: Iterable[Verdict], offset: tuple[str, int] | None = None) -> None:
        """Save verdicts and, with them, how far the Kafka partition that held them was read."""
        rows = ((*verdict[:3], *(verdict.origin or (None,) * 3)) for verdict in verdicts)
        with self._transaction() as database:
            database.executemany(
                "INSERT INTO verdicts (thread_id, is_rumour, veracity, model, stratum, p_rumour) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                rows,
            )
            if offset:
                database.execute("REPLACE INTO offsets VALUES (?, ?)", offset)

    def offsets(self) -> dict[str, int]:
        with self._transaction() as database:
            return dict(database.execute("SELECT partition, next FROM offsets"))

    def since(self, serial: int) -> dict[int, Verdict]:
        """The verdicts after this one, by their serial numbers, in order."""
        with self._transaction() as database:
            rows = database.execute(
                "SELECT serial, thread_id, is_rumour, veracity, model, stratum, p_rumour "
                "FROM verdicts WHERE serial > ? ORDER BY serial",
                [serial],
            )
            return {
                serial: Verdict(
                    thread_id,
                    None if is_rumour is None else bool(is_rumour),
                    veracity,
                    Origin(*origin) if origin[0] else None,
                )
                for serial, thread_id, is_rumour, veracity, *origin in rows
            }

    def set_origins(self, origins: Mapping[int, Origin]) -> None:
        """Complete verdicts that came before their thread's flag was seen."""
        with self._transaction() as database:
            database.executemany(
                "UPDATE verdicts SET model = ?, stratum = ?, p_rumour = ? WHERE serial = ?",
                ((*origin, serial) for serial, origin in origins.items()),
            )

    def count(self, threads: Mapping[tuple[str, str, str], int]) -> None:
        """Save one run's counts by model, day and stratum.

        The larger count stands, so that reading the same outputs again adds nothing.
        """
        with self._transaction() as database:
            database.executemany(
                "INSERT INTO census VALUES (?, ?, ?, ?) ON CONFLICT (model, day, stratum) "
                "DO UPDATE SET threads = excluded.threads WHERE excluded.threads > threads",
                ((*key, count) for key, count in threads.items()),
            )

    def census(self) -> Census:
        with self._transaction() as database:
            rows = database.execute("SELECT model, stratum, sum(threads) FROM census GROUP BY 1, 2")
            return {(model, stratum): threads for model, stratum, threads in rows}

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
                database.execute("PRAGMA synchronous = EXTRA")
                yield database
        except sqlite3.Error as error:
            raise InputError(f"cannot keep verdicts in {self.path}: {error}") from error
