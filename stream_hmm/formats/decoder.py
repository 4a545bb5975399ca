"""Live input, decoded in the order in which it arrives."""

from dataclasses import replace
from itertools import islice
from typing import Literal

import msgspec

from stream_hmm.errors import InputError
from stream_hmm.formats.cells import Ledger
from stream_hmm.formats.decoded import Decoded, Reject
from stream_hmm.formats.following import Follower, Link
from stream_hmm.formats.lines import Lines
from stream_hmm.formats.mapping import FieldMapping
from stream_hmm.formats.platforms.catalogue import PLATFORMS
from stream_hmm.formats.platforms.platform import PLAIN
from stream_hmm.formats.reader import SAMPLE_RECORDS, Reader
from stream_hmm.formats.settings import FOLDER_FORMATS, TABLE_FORMATS, InputSettings
from stream_hmm.formats.tables import TableState, read_table
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.schema import Schema


class _State(msgspec.Struct, kw_only=True):
    format_version: Literal[1]
    links: list[tuple[str, Link]]
    tables: dict[str, TableState]


class Decoder:
    """Turns lines or messages into events, with the same result however they are cut up."""

    def __init__(
        self,
        schema: Schema,
        settings: InputSettings,
        *,
        labels: bool = False,
        idle_timeout_s: float = 1800,
    ) -> None:
        self._format = settings.format
        if self._format in ("parquet", *FOLDER_FORMATS):
            raise InputError(f"the format {self._format} can be read only from finished files")
        mapping = FieldMapping(schema, settings, PLATFORMS.get(self._format, PLAIN), labels)
        self._reader = Reader(mapping)
        self._follower = Follower(mapping, idle_timeout_s, sorted_log=False)
        self._tables: dict[str, TableState] = {}
        self._first_rejects: list[Reject] = []
        self.stateless = not mapping.infer_key and self._format in ("auto", "jsonl")
        """Whether each record is one event, which no earlier record bears on."""

    def lines(self, chunk: bytes, source: str, first_line: int) -> Decoded:
        """Decode whole lines. An empty chunk ends the source, and any row of it still open."""
        ledger = Ledger()
        named_table = self._format == "auto" and source.lower().endswith((".csv", ".tsv"))
        if named_table or self._format in TABLE_FORMATS:
            if first_line == 1 or source not in self._tables:
                self._tables[source] = TableState()
            table, mapping = self._tables[source], self._reader.mapping
            cells = read_table(chunk, source, first_line, table, mapping, ledger)
        else:
            cells = self._reader.json_cells(Lines.of_chunk(chunk, source, first_line), ledger)
        return self._keyed(self._reader.events(cells, ledger))

    def records(self, values: list[bytes | None], source: str) -> Decoded:
        """Decode messages of one JSON value each. An empty one is ignored."""
        if self._format in TABLE_FORMATS:
            raise InputError(f"{source}: messages must be JSON, not {self._format}")
        ledger = Ledger()
        lines = Lines.of_values([value or b"" for value in values], lambda at: (source, at))
        return self._keyed(self._reader.events(self._reader.json_cells(lines, ledger), ledger))

    def diagnosis(self) -> str | None:
        """For a run that gave no event: why its records were rejected, and what would fix that."""
        return self._reader.diagnose(self._first_rejects) if self._first_rejects else None

    def save(self) -> bytes:
        """All that earlier records have taught: headers, parents and open sessions."""
        self._follower.unsaved = len(self._follower.links)
        return self._unsaved()

    def changes(self) -> bytes:
        """What to `apply` to the last `save` or `changes`; empty if nothing."""
        return self._unsaved() if self._follower.unsaved or self._tables else b""

    def restore(self, saved: bytes) -> None:
        self._follower.links.clear()
        self._tables = {}
        self.apply(saved)

    def apply(self, changes: bytes) -> None:
        if not changes:
            return
        try:
            state = msgspec.msgpack.decode(changes, type=_State)
        except (ValueError, RecursionError) as error:
            raise InputError(f"the saved state of the input is not valid: {error}") from error
        self._tables, counted_before = state.tables, Counts()
        for name, link in state.links:
            self._follower.remember(name, link, counted_before)
        self._follower.unsaved = 0

    def _unsaved(self) -> bytes:
        links = list(islice(reversed(self._follower.links.items()), self._follower.unsaved))
        self._follower.unsaved = 0
        state = _State(format_version=1, links=links[::-1], tables=self._tables)
        return msgspec.msgpack.encode(state)

    def _keyed(self, decoded: Decoded) -> Decoded:
        self._first_rejects += decoded.rejects[: SAMPLE_RECORDS - len(self._first_rejects)]
        if not self._reader.mapping.needs_history:
            return decoded
        events, kept = self._follower.follow(decoded.events, decoded.counts)
        return replace(decoded, events=events, rows=decoded.rows[kept])
