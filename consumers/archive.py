"""Archive a monitor's outputs in SQLite, each of them once.

    python consumers/archive.py rumours alerts.db

A batch counts as done only once SQLite has committed it, so a kill loses nothing, and an output
that comes again is known by its id. queries.sql has example queries.
"""

import asyncio
import sqlite3
import uuid
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import click
import msgspec

from stream_hmm import InputError, subscribe

TABLES = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS outputs (
    id   TEXT PRIMARY KEY,
    type TEXT NOT NULL,
    key  TEXT,          -- The thread or session; null for model.drift.
    time TEXT NOT NULL, -- ISO 8601 in UTC, so it sorts.
    body TEXT NOT NULL  -- The whole output, as JSON.
);
CREATE INDEX IF NOT EXISTS outputs_by_key ON outputs (key);
CREATE TABLE IF NOT EXISTS reader (one INTEGER PRIMARY KEY, kafka_group TEXT NOT NULL);
"""


def own_group(database: sqlite3.Connection) -> str:
    """The group belongs to the file, so a new file gets everything that Kafka still holds."""
    with database:
        fresh = f"stream-hmm.archive.{uuid.uuid4().hex[:12]}"
        database.execute("INSERT OR IGNORE INTO reader VALUES (1, ?)", [fresh])
    return str(database.execute("SELECT kafka_group FROM reader").fetchone()[0])


def store(database: sqlite3.Connection, outputs: Iterable[Mapping[str, Any]], key: str) -> None:
    rows = (
        (out["id"], out["type"], out.get(key), out["time"], msgspec.json.encode(out).decode())
        for out in outputs
    )
    with database:
        database.executemany(
            "INSERT INTO outputs VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING", rows
        )


async def archive(monitor: str, path: Path, **options: Any) -> None:
    with closing(sqlite3.connect(path)) as database:
        database.executescript(TABLES)
        group = own_group(database)
        async with subscribe(monitor, group=group, from_beginning=True, **options) as outputs:
            async for batch in outputs.batches():
                store(database, batch, outputs.key_field)


@click.command(help=__doc__)
@click.argument("monitor")
@click.argument("database", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--bootstrap", metavar="HOST:PORT", help="The Kafka broker.")
@click.option("--until-end", is_flag=True, help="Stop after the outputs that are there now.")
def main(monitor: str, database: Path, **options: Any) -> None:
    try:
        asyncio.run(archive(monitor, database, **options))
    except InputError as error:
        raise click.ClickException(str(error)) from None
    except sqlite3.Error as error:
        raise click.ClickException(f"{database}: {error}") from None


if __name__ == "__main__":
    main()
