"""One format's way from records to valid events, short of inferring their keys."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from stream_hmm.formats.cells import Cells, Ledger
from stream_hmm.formats.decoded import Decoded, Reject
from stream_hmm.formats.diagnosis import misfit, paths_in
from stream_hmm.formats.json_lines import JsonReader, describe_fault, shallow, without_marks
from stream_hmm.formats.lines import BYTE_ORDER_MARK, Lines
from stream_hmm.formats.mapping import FieldMapping
from stream_hmm.formats.validation import Validator

SAMPLE_RECORDS = 20
"""How many records show what kind of file this is."""


class Reader:
    def __init__(self, mapping: FieldMapping) -> None:
        self.mapping = mapping
        self._platform = mapping.platform
        routes = {name: mapping.routes(name) for name in mapping.paths}
        self._json = JsonReader(routes, mapping.fields)
        self._validator = Validator(mapping)

    def json_cells(self, lines: Lines, ledger: Ledger) -> Cells:
        unpack = self._platform.unpack
        if unpack is None or not self._may_hold_pages(lines):
            return self._json.read(lines, ledger)
        lines = without_marks(lines)
        usable = np.flatnonzero(shallow(lines, ledger))
        originals: list[bytes] = []
        values: list[bytes] = []
        origins: list[int] = []
        for index, line in zip(usable.tolist(), lines.each(usable), strict=True):
            try:
                items = [(line, line)] if line.isspace() else list(unpack(line))
            except ValueError as error:
                ledger.rejects.append(lines.reject(index, describe_fault(error)))
                continue
            if not items:
                ledger.ignore("message without a post")
            for raw, value in items:
                originals.append(raw)
                values.append(value)
                origins.append(index)
        posts = Lines.of_values(values, lambda item: lines.place(origins[item]), originals)
        cells = self._json.read(posts, ledger)
        return replace(cells, origins=np.array(origins, np.int64))

    def events(self, cells: Cells, ledger: Ledger) -> Decoded:
        if self._platform.key and len(cells.rows):
            cells = self._translate(cells, ledger)
        return self._validator.validate(cells, ledger)

    def _may_hold_pages(self, lines: Lines) -> bool:
        objects = (lines.array[lines.starts] == ord("{")) | (lines.starts == lines.ends)
        return not objects.all() or any(mark in lines.data for mark in self._platform.page_marks)

    def _translate(self, cells: Cells, ledger: Ledger) -> Cells:
        absent = pl.Series(dtype=pl.String).clear(len(cells.rows))
        frame = pl.DataFrame({name: cells.columns.get(name, absent) for name in self.mapping.paths})
        mapped = self.mapping.settings.fields
        derived = {name: how for name, how in self._platform.derived.items() if name not in mapped}
        tests = (pl.when(test).then(pl.lit(why)) for why, test in self._platform.ignored.items())
        cause = pl.coalesce(*tests, pl.lit(None, pl.String))
        # Only a lazy query computes once what several of the expressions share.
        frame = frame.lazy().with_columns(**derived, _cause=cause).collect()
        cells = replace(cells, columns=frame.to_dict(), longest=np.inf)
        causes = frame["_cause"]
        for why, count in causes.drop_nulls().value_counts().sort("_cause").iter_rows():
            ledger.ignore(why, count)
        return cells.without(causes.is_not_null().to_numpy())

    def diagnose(self, rejects: list[Reject]) -> str:
        """Why nothing was usable, from the first records that were rejected."""
        records = [list(paths_in(record)) for reject in rejects for record in objects(reject.raw)]
        found = {path for record in records for path in record}
        present = [name for name, paths in self.mapping.paths.items() if found.intersection(paths)]
        if records and self.mapping.missing(present):
            return f"{rejects[0].source}: {misfit(self.mapping, present, records)}"
        first = rejects[0]
        if first.reason.startswith("invalid JSON") and re.match(rb"[^{\[]*[,;\t]", first.raw):
            return f"{first}. For a table, use --format csv"
        return str(first)


def objects(raw: bytes) -> list[dict[str, Any]]:
    """The JSON object, or the first ones of the array, that these bytes hold, if any."""
    with suppress(ValueError, RecursionError):
        value = msgspec.json.decode(raw.removeprefix(BYTE_ORDER_MARK))
        values = value[:10] if isinstance(value, list) else [value]
        return [value for value in values if isinstance(value, dict)]
    return []
