"""Parquet into cells. Times and numbers keep their types."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from stream_hmm.errors import InputError
from stream_hmm.formats.cells import Cells
from stream_hmm.formats.decoded import Reject
from stream_hmm.formats.diagnosis import misfit
from stream_hmm.formats.files import File
from stream_hmm.formats.header import fits
from stream_hmm.formats.mapping import FieldMapping

MAGIC = b"PAR1"
_ROWS_AT_ONCE = 200_000


def read_parquet(file: File, mapping: FieldMapping) -> Iterator[Cells]:
    try:
        scan = pl.scan_parquet(Path(file.path) if file.path else file.stream().read(), glob=False)
        leaves = dict(_leaves(scan.collect_schema()))
        names = list(leaves)
        if not fits(names, file.name, mapping):
            raise InputError(f"{file.name}: {misfit(mapping, mapping.match(names), [names])}")
        kinds = {field.name: field.kind for field in mapping.fields}
        wanted = {
            name: _cell(*leaves[names[at]], kinds.get(name, "text"))
            for name, at in mapping.match(names).items()
        }
        for first in range(0, scan.select(pl.len()).collect().item(), _ROWS_AT_ONCE):
            rows = scan.slice(first, _ROWS_AT_ONCE)
            frame = rows.select(**wanted).collect()
            reject = partial(_reject, file.name, first, cache(partial(_as_json, frame)))
            yield Cells(frame.to_dict(), np.arange(len(frame)), reject)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"cannot read {file.name} as Parquet: {cause}") from error


def _leaves(
    schema: pl.Schema, parent: pl.Expr | None = None
) -> Iterator[tuple[str, tuple[pl.Expr, pl.DataType]]]:
    for index, (name, dtype) in enumerate(schema.items()):
        column = pl.nth(index) if parent is None else parent.struct[index]
        if isinstance(dtype, pl.Struct):
            inner = _leaves(pl.Schema(dtype.to_schema()), column)
            yield from ((f"{name}.{path}", leaf) for path, leaf in inner)
        elif not dtype.is_nested():
            yield name, (column, dtype)


def _cell(column: pl.Expr, dtype: pl.DataType, kind: str) -> pl.Expr:
    if dtype == pl.Duration:
        column, dtype = column.dt.total_microseconds() / 1e6, pl.Float64()
    if dtype.is_float():
        column = column.fill_nan(None)  # How pandas writes a missing number.
    if kind in ("id", "text") and dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    if kind == "time" and dtype in (pl.Datetime, pl.Date):
        return column
    return column if kind not in ("id", "text") and dtype.is_numeric() else column.cast(pl.String)


def _as_json(frame: pl.DataFrame) -> pl.Series:
    return frame.to_struct().struct.json_encode()


def _reject(source: str, first: int, rows: Callable[[], pl.Series], row: int, why: str) -> Reject:
    return Reject(source, first + row + 1, why, rows()[row].encode())
