"""CSV and TSV into cells.

Polars reads the rows that fill one line in the usual way. The `csv` module takes the others, one
at a time: cells that span lines, stray quotes, and too few or too many cells.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from stream_hmm.arrays import Bools
from stream_hmm.formats.cells import Cells, Ledger
from stream_hmm.formats.decoded import Reject
from stream_hmm.formats.header import Header, HeaderSearch
from stream_hmm.formats.json_lines import NOT_UTF8
from stream_hmm.formats.limits import MAX_LINE_BYTES, MAX_ROW_LINES
from stream_hmm.formats.lines import TOO_LONG, Lines
from stream_hmm.formats.mapping import FieldMapping
from stream_hmm.formats.tidy import tidied

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
_WIDEST_PATTERN = 500


class TableState(msgspec.Struct):
    """How far one table has been read."""

    search: HeaderSearch = msgspec.field(default_factory=HeaderSearch)
    header: Header | None = None
    open_row: bytes = b""
    """The lines so far of a row whose quote is still open."""


def read_table(
    chunk: bytes,
    source: str,
    first_line: int,
    state: TableState,
    mapping: FieldMapping,
    ledger: Ledger,
) -> Cells:
    """Read the next lines of a table. An empty chunk is its end."""
    carried = state.open_row.count(b"\n")
    lines = Lines.of_chunk(state.open_row + chunk, source, first_line - carried)
    state.open_row, first = b"", 0
    while state.header is None and first < len(lines):
        state.header = state.search.offer(lines[first], source, mapping, ledger)
        first += 1
    if state.header is None and not chunk and state.search.likeliest:
        raise state.search.failure(source, mapping)
    if state.header is None or first == len(lines):
        return Cells({}, np.empty(0, np.int64), lines.reject)
    if first:
        lines = Lines.of_chunk(lines.data[lines.starts[first] :], source, first_line + first)
    rows = _Rows(lines, state.header, mapping.match(state.header.names), ledger)
    cells = rows.read(ended=not chunk)
    state.open_row = rows.open_row
    cells.origins = np.maximum(np.arange(len(lines)) + first - carried, 0)
    return tidied(cells, mapping, ledger, padded=state.header.padded)


class _Rows:
    def __init__(self, lines: Lines, header: Header, columns: dict[str, int], ledger: Ledger):
        self._lines = lines
        self._header = header
        self._columns = columns
        self._ledger = ledger
        self._texts, self._unreadable = _texts(lines)
        self._last_line: dict[int, int] = {}
        self._unusual: dict[int, list[str]] = {}
        self._ran_dry = False
        self.open_row = b""

    def read(self, *, ended: bool) -> Cells:
        usual = self._usual()
        resume = 0
        unusual = np.flatnonzero(~usual).tolist()
        texts = self._texts.to_list() if unusual else []
        for index in unusual:
            if index >= resume:
                resume = self._read_unusual(texts, index, ended)
                usual[index:resume] = False
        rows = np.flatnonzero(usual)
        frame = self._read_usual(self._lines.joined(rows))
        if self._unusual:
            taken = {f"{at}": [row[at] for row in self._unusual.values()] for at in self._wanted}
            rows = np.concatenate([rows, list(self._unusual)])
            frame = pl.concat([frame, pl.DataFrame(taken, frame.schema)])[np.argsort(rows)]
            rows.sort()
        columns = {name: frame[f"{at}"] for name, at in self._columns.items()}
        longest = np.inf if self._last_line else self._lines.longest
        return Cells(columns, rows, self._reject, longest, from_table=True)

    @property
    def _wanted(self) -> list[int]:
        return sorted(set(self._columns.values()))

    def _usual(self) -> Bools:
        """The lines that hold as many cells as the header, each properly quoted or not at all."""
        width, delimiter = len(self._header.names), re.escape(self._header.delimiter)
        if width > _WIDEST_PATTERN:
            return np.zeros(len(self._lines), bool)
        cell = rf'(?:"(?:[^"\r]|"")*"|[^"\r{delimiter}]*)'
        line = pl.first().str
        whole = line.contains(rf"^{cell}(?:{delimiter}{cell}){{{width - 1}}}$")
        usual = whole & ~line.contains(rf'^(?:[\s"{delimiter}]*$|\x{{feff}})')
        usual &= pl.first() != self._header.line
        marks: Bools = self._texts.to_frame().select(usual).to_series().to_numpy()
        return marks & ~self._unreadable

    def _read_usual(self, data: bytes) -> pl.DataFrame:
        schema = {f"{at}": pl.String for at in range(len(self._header.names))}
        if not data:
            return pl.DataFrame(schema=schema)[:, self._wanted]
        delimiter = self._header.delimiter
        scan = pl.scan_csv(data, has_header=False, separator=delimiter, schema=schema)
        return scan.select(f"{at}" for at in self._wanted).collect()

    def _read_unusual(self, texts: list[str], first: int, ended: bool) -> int:
        """Take the row that starts on this line, and return the line after it."""
        stop = min(first + MAX_ROW_LINES, len(texts))
        reader = self._header.reader(self._feed(texts, first, stop))
        try:
            row = next(reader)
        except csv.Error:
            after = first + reader.line_num
            if self._ran_dry and not ended and self._may_grow(first, after):
                self.open_row = self._lines.data[self._lines.starts[first] :]
                return after
            # The quote was a stray one, so each line that it swallowed is a row of its own. The
            # line that showed it up may begin a sound row.
            after -= not self._ran_dry and after > first + 1
            for index in range(first, after):
                self._take(index, index, self._header.split(texts[index]))
            return after
        self._take(first, first + reader.line_num - 1, row)
        return first + reader.line_num

    def _feed(self, texts: list[str], first: int, stop: int) -> Iterator[str]:
        self._ran_dry = False
        for index in range(first, stop):
            yield texts[index].removeprefix("\ufeff") + "\n"
            if not self._may_grow(first, index + 1):
                break
        self._ran_dry = True

    def _may_grow(self, first: int, after: int) -> bool:
        size = self._lines.ends[after - 1] - self._lines.starts[first]
        return bool(after - first < MAX_ROW_LINES and size <= MAX_LINE_BYTES)

    def _take(self, first: int, last: int, row: list[str] | None) -> None:
        width = len(self._header.names)
        if last > first:
            self._last_line[first] = last
        if self._lines.ends[last] - self._lines.starts[first] > MAX_LINE_BYTES:
            reason = TOO_LONG
        elif self._unreadable[first : last + 1].any():
            reason = NOT_UTF8
        elif row is None:
            reason = "a quote is not closed, or is not doubled within a quoted cell"
        elif not "".join(row).strip():
            self._ledger.ignore("blank line")
            return
        elif row == self._header.names:
            self._ledger.ignore("repeated header")
            return
        elif "".join(row[width:]).strip():
            reason = f"{len(row)} cells, where the header has {width}"
        else:
            self._unusual[first] = row + [""] * (width - len(row))
            return
        self._ledger.rejects.append(self._reject(first, reason))

    def _reject(self, first: int, reason: str) -> Reject:
        lines = self._lines
        raw = lines.data[lines.starts[first] : lines.ends[self._last_line.get(first, first)]]
        return replace(lines.reject(first, reason), raw=raw)


def _texts(lines: Lines) -> tuple[pl.Series, Bools]:
    """Each line as text, and a mark on those that are not UTF-8 or are too long."""
    unreadable = lines.ends - lines.starts > MAX_LINE_BYTES
    data = lines.data
    if unreadable.any():
        data = b"\n".join(b"" if long else lines[at] for at, long in enumerate(unreadable))
    text = data.decode(errors="replace")
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    texts = pl.Series([text]).str.split("\n").explode().head(len(lines))
    if "\ufffd" in text:
        for index in texts.str.contains("\ufffd", literal=True).arg_true().to_list():
            unreadable[index] |= texts[index].encode() != lines[index]
    return texts, unreadable
