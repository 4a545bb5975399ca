"""JSON Lines into cells.

Polars parses every value, so a value reads the same whatever lines surround it. It refuses a whole
chunk for one bad line, and msgspec then finds those lines and says what is wrong with them.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl

from stream_hmm.arrays import Bools, Ints
from stream_hmm.formats.cells import Cells, Ledger
from stream_hmm.formats.limits import MAX_NESTING
from stream_hmm.formats.lines import BYTE_ORDER_MARK, Lines
from stream_hmm.stream.schema import Field

Route = tuple[str, ...]
"""The keys that lead to a value."""

# Polars would turn half a surrogate pair into NUL.
_HALF_PAIR = re.compile(rb"\\u[dD][89abAB]..(?!\\u[dD][c-fC-F])")
_HUGE = re.compile(rb"[0-9]{40}")  # Too long for polars, which has 128 bits.
_OUT_OF_RANGE = "a number is out of range"
_FEW_BYTES = 100_000
_LISTED_OBJECT = re.compile(rb",\s*\{")
_NATIVE = {"number": pl.Float64, "amount": pl.Float64, "flag": pl.Boolean}
NOT_UTF8 = "not UTF-8 text: save the file as UTF-8"


class JsonReader:
    """Finds each field by the first of its routes that holds a value."""

    def __init__(self, routes: Mapping[str, Sequence[Route]], fields: Sequence[Field]) -> None:
        every = [route for options in routes.values() for route in options]
        objects = {route[:depth] for route in every for depth in range(1, len(route))}
        leaves = {name: [r for r in routes[name] if r not in objects] for name in routes}
        self._routes = {name: options for name, options in leaves.items() if options}
        fields = [field for field in fields if field.name in self._routes]
        self._strings = [field.name for field in fields if field.kind in ("id", "text")]
        as_text = {route: pl.String for route in every if route not in objects}
        native = {
            route: _NATIVE[field.kind]
            for field in fields
            if field.kind in _NATIVE and all(every.count(r) == 1 for r in routes[field.name])
            for route in self._routes[field.name]
        }
        self._as_text, self._typed = _nested(as_text), _nested(as_text | native)

    def read(self, lines: Lines, ledger: Ledger) -> Cells:
        lines = without_marks(lines)
        usable = shallow(lines, ledger)
        for index in np.flatnonzero(usable & _unusual(lines)).tolist():
            usable[index] = _is_object(lines, index, ledger)
        rows = np.flatnonzero(usable)
        try:
            parts = [(self._parse_sound(lines.joined(rows), len(rows)), rows)] if len(rows) else []
        except pl.exceptions.PolarsError:
            parts = list(self._parse(lines, rows, ledger))
        if not parts:
            return Cells({}, np.empty(0, np.int64), lines.reject)
        frame = pl.concat([frame for frame, _ in parts]).rechunk()
        rows = np.concatenate([rows for _, rows in parts])
        leaves = dict(flattened(frame))
        columns = {name: _first(leaves, routes) for name, routes in self._routes.items()}
        return Cells(
            columns,
            rows,
            lines.reject,
            lines.longest,
            mistyped=self._mistyped(columns, lines, rows),
        )

    def _parse_sound(self, data: bytes, count: int) -> pl.DataFrame:
        """The quick ways, which fail on anything odd."""
        # An array costs a sixth as much to start on. With no object after a comma, no line can
        # give two rows, so the right count shows that no two lines gave one.
        if len(data) < _FEW_BYTES and not _LISTED_OBJECT.search(data):
            array = b"[%b]" % data.rstrip().replace(b"\n", b",")
            if len(frame := pl.read_json(array, schema=self._as_text)) == count:
                return frame
        return pl.read_ndjson(data, schema=self._typed)

    def _parse(
        self, lines: Lines, rows: Ints, ledger: Ledger, *, sifted: bool = False
    ) -> Iterator[tuple[pl.DataFrame, Ints]]:
        if not len(rows):
            return
        try:
            # The errors to ignore are values in the place of objects, which are then null.
            yield pl.read_ndjson(lines.joined(rows), schema=self._as_text, ignore_errors=True), rows
        except pl.exceptions.PolarsError:
            if not sifted:
                sound = [_is_object(lines, index, ledger) for index in rows.tolist()]
                yield from self._parse(lines, rows[sound], ledger, sifted=True)
            elif len(rows) > 1:
                for half in np.array_split(rows, 2):
                    yield from self._parse(lines, half, ledger, sifted=True)
            else:
                ledger.rejects.append(lines.reject(int(rows[0]), _OUT_OF_RANGE))

    def _mistyped(
        self, columns: dict[str, pl.Series], lines: Lines, rows: Ints
    ) -> dict[int, dict[str, Any]]:
        mistyped: dict[int, dict[str, Any]] = {}
        for row in _maybe_no_strings([columns[name] for name in self._strings]):
            record = msgspec.json.decode(lines[rows[row]])
            for name in self._strings:
                values = (_follow(record, route) for route in self._routes[name])
                value = next((value for value in values if value is not None), None)
                if isinstance(value, dict | list | bool):
                    mistyped.setdefault(row, {})[name] = value
        return mistyped


def without_marks(lines: Lines) -> Lines:
    """Drop byte-order marks, which joining files leaves at the start of any line."""
    if not (lines.array[lines.starts] == BYTE_ORDER_MARK[0]).any():
        return lines
    every = lines.each(np.arange(len(lines)))
    unmarked = [line.removeprefix(BYTE_ORDER_MARK) for line in every]
    return Lines.of_values(unmarked, lines.place, lines.originals or every)


def shallow(lines: Lines, ledger: Ledger) -> Bools:
    """Account for the lines that are empty, too long or too deep, and mark the others."""
    usable = lines.usable(ledger)
    if lines.longest <= MAX_NESTING:
        return usable
    brackets = lines.count((lines.array | 32) == ord("{"))
    if len(suspects := np.flatnonzero(usable & (brackets > MAX_NESTING))):
        from stream_hmm.formats.nesting import depths  # Few inputs need the compiler.

        deep = depths(lines.array, lines.starts[suspects], lines.ends[suspects]) > MAX_NESTING
        for index in suspects[deep].tolist():
            usable[index] = False
            ledger.rejects.append(lines.reject(index, f"nested over {MAX_NESTING} levels deep"))
    return usable


def describe_fault(error: Exception) -> str:
    """Say why msgspec refused a record."""
    if isinstance(error, UnicodeDecodeError) or "UTF-8" in str(error):
        return NOT_UTF8
    if isinstance(error, msgspec.ValidationError):
        return str(error)
    return f"invalid JSON: {str(error).removeprefix('JSON is malformed: ')}"


def flattened(frame: pl.DataFrame, prefix: Route = ()) -> Iterator[tuple[Route, pl.Series]]:
    for column in frame.get_columns():
        if isinstance(column.dtype, pl.Struct):
            yield from flattened(column.struct.unnest(), (*prefix, column.name))
        else:
            yield (*prefix, column.name), column


def _unusual(lines: Lines) -> Bools:
    array = lines.array
    unusual: Bools = (array[lines.starts] != ord("{")) | (array[lines.ends - 1] != ord("}"))
    if b"\\" in lines.data:
        halves = [match.start() for match in _HALF_PAIR.finditer(lines.data)]
        unusual[np.searchsorted(lines.ends, halves)] = True
    return unusual


def _is_object(lines: Lines, index: int, ledger: Ledger) -> bool:
    """Check one line, and account for it if it is no JSON object."""
    line = lines[index]
    if line.isspace():
        ledger.ignore("blank line")
        return False
    try:
        value = msgspec.json.decode(line)
        if _HUGE.search(line):
            json.loads(line, parse_int=_within_reach)
        if isinstance(value, dict):
            return True
        reason = "not a JSON object"
    except ValueError as error:
        reason = describe_fault(error)
    ledger.rejects.append(lines.reject(index, reason))
    return False


def _within_reach(digits: str) -> None:
    if _HUGE.search(digits.encode()):
        raise msgspec.ValidationError(_OUT_OF_RANGE)


def _maybe_no_strings(columns: list[pl.Series]) -> list[int]:
    """The rows with a cell like the JSON that polars writes for an object, array or boolean."""
    columns = [column for column in columns if column.null_count() < len(column)]
    if not columns:
        return []
    cells = pl.concat(columns)
    bracketed = ((cells >= "[") & (cells < "\\")) | ((cells >= "{") & (cells < "|"))
    suspects = bracketed | (cells == "true") | (cells == "false")
    return sorted({at % len(columns[0]) for at in suspects.arg_true()}) if suspects.any() else []


def _nested(dtypes: Mapping[Route, Any]) -> dict[str, Any]:
    tails: dict[str, dict[Route, Any]] = {}
    for route, dtype in dtypes.items():
        tails.setdefault(route[0], {})[route[1:]] = dtype
    return {key: rest.get(()) or pl.Struct(_nested(rest)) for key, rest in tails.items()}


def _first(leaves: Mapping[Route, pl.Series], routes: Sequence[Route]) -> pl.Series:
    column = leaves[routes[0]]
    for route in routes[1:]:
        column = column.zip_with(column.is_not_null(), leaves[route])
    return column


def _follow(value: Any, route: Route) -> Any:
    for key in route:
        value = value.get(key) if isinstance(value, dict) else None
    return value
