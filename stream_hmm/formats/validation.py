"""Cells into valid events. Whole columns are checked; `Schema.read` words each refusal."""

import math
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from stream_hmm.errors import InputError
from stream_hmm.formats.cells import Cells, Ledger
from stream_hmm.formats.decoded import Decoded
from stream_hmm.formats.limits import MAX_FUTURE_S
from stream_hmm.formats.mapping import FieldMapping
from stream_hmm.formats.numbers import number_fault, plain_numbers, read_flags, read_numbers
from stream_hmm.formats.platforms.platform import ONCE
from stream_hmm.formats.times import Times
from stream_hmm.stream.schema import MAX_ID_CHARACTERS, MAX_TEXT_CHARACTERS, Field

_LONGEST = {"id": MAX_ID_CHARACTERS, "text": MAX_TEXT_CHARACTERS}


class Validator:
    def __init__(self, mapping: FieldMapping) -> None:
        self._mapping = mapping
        self._schema = mapping.schema
        self._settings = mapping.settings
        self._times = Times(mapping.settings)
        self._empty = pl.DataFrame(schema=self._schema.dtypes(labels=mapping.labels))
        self._nulls = self._empty.clear(1).to_dict()

    def validate(self, cells: Cells, ledger: Ledger) -> Decoded:
        if not len(cells.rows):
            return ledger.close(self._empty, cells.rows)
        written = {field.name: self._cells(field, cells) for field in self._mapping.fields}
        values = {f.name: self._convert(f, written[f.name], cells) for f in self._mapping.fields}
        carried = {ONCE: cells.columns[ONCE]} if ONCE in cells.columns else {}
        events = pl.DataFrame(values | carried)
        reasons = dict.fromkeys(cells.mistyped, "")
        for faulty, reason in self._faults(written, values, cells.longest):
            for row in faulty.arg_true().to_list() if faulty.any() else ():
                reasons.setdefault(row, reason)
        origins = cells.rows if cells.origins is None else cells.origins[cells.rows]
        if not reasons:
            return ledger.close(events, origins)

        if rows := [row for row, reason in reasons.items() if not reason]:
            pairs = zip(_rows(pl.DataFrame(written), rows), _rows(events, rows), strict=True)
            for row, (as_written, as_read) in zip(rows, pairs, strict=True):
                reasons[row] = self._explain(as_written, as_read, cells, row)
        ledger.rejects += [cells.reject(int(cells.rows[row]), why) for row, why in reasons.items()]
        valid = np.ones(len(events), bool)
        valid[list(reasons)] = False
        return ledger.close(events.filter(valid), origins[valid])

    def _cells(self, field: Field, cells: Cells) -> pl.Series:
        if field.name in cells.columns:
            return cells.columns[field.name]
        return self._nulls[field.name].new_from_index(0, len(cells.rows))

    def _convert(self, field: Field, column: pl.Series, cells: Cells) -> pl.Series:
        if field.kind in _LONGEST:
            return column
        if column.null_count() == len(column):
            return self._nulls[field.name].new_from_index(0, len(column))
        if field.kind == "time":
            return self._times.read(column)
        if field.kind == "flag":
            return read_flags(column)
        return read_numbers(column, self._settings) if cells.from_table else plain_numbers(column)

    def _faults(
        self, written: dict[str, pl.Series], values: dict[str, pl.Series], longest: float
    ) -> Iterator[tuple[pl.Series, str]]:
        """Masks of bad rows, each with its reason if that is the same for them all."""
        for name in self._mapping.required:
            if written[name].has_nulls():
                yield written[name].is_null(), f"{name}: Field required"
        for field in self._mapping.fields:
            cells, column = written[field.name], values[field.name]
            if column.null_count() > cells.null_count():
                yield column.is_null() & cells.is_not_null(), ""
            if column.null_count() < len(column):
                yield from ((mask, "") for mask in _out_of_bounds(field, column, longest))
        for names in self._mapping.alternatives:
            if all(values[name].has_nulls() for name in names):
                nulls = np.all([values[name].is_null().to_numpy() for name in names], axis=0)
                yield pl.Series(nulls), f"needs {' or '.join(names)}"
        times, horizon = values.get(self._schema.time), int((time.time() + MAX_FUTURE_S) * 1e6)
        if times is not None and isinstance(latest := times.max(), int) and latest > horizon:
            yield times > horizon, f"{self._schema.time}: more than a day in the future"

    def _explain(
        self, written: dict[str, Any], values: dict[str, Any], cells: Cells, row: int
    ) -> str:
        mistyped = cells.mistyped.get(row, {})
        event: dict[str, Any] = {self._schema.key: "inferred"}
        unread = ""
        for field in self._mapping.fields:
            name, cell, value = field.name, written[field.name], values[field.name]
            if cell is None:
                continue
            if value is None:
                unread = name
                if field.kind == "time":
                    return f"{name}: {self._times.fault(cell)}"
                if cells.from_table and field.kind != "flag" and (fault := number_fault(cell)):
                    return f"{name}: {fault}"
            stand_in = datetime.min if field.kind == "time" else cell if value is None else value
            _place(event, name, mistyped.get(name, stand_in))
        try:
            self._schema.read(event, labels=self._mapping.labels)
        except InputError as error:
            return str(error)
        return f"{unread or ', '.join(mistyped)}: not a valid value"


def _out_of_bounds(field: Field, column: pl.Series, longest: float) -> Iterator[pl.Series]:
    if field.kind == "id":
        yield column == ""
    if longest > (limit := _LONGEST.get(field.kind, np.inf)):
        yield column.str.len_chars() > limit
    if column.dtype == pl.Float64 and not math.isfinite(column.sum()):
        yield ~column.is_finite()
    if field.kind == "amount":
        yield column < 0.0


def _rows(frame: pl.DataFrame, rows: list[int]) -> Iterator[dict[str, Any]]:
    # As numbers, since Python has no value for some of the times that Parquet can hold.
    return frame[rows].cast({pl.selectors.temporal(): pl.Int64}).iter_rows(named=True)


def _place(event: dict[str, Any], name: str, value: object) -> None:
    *parents, last = name.split(".")
    for parent in parents:
        event = event.setdefault(parent, {})
    event[last] = value
