"""The kinds of column that an output can have, each readable as a series or as Python values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stream_hmm.arrays import Floats, Ints


@dataclass(slots=True)
class Named:
    """Names by their index. An index of -1 is null."""

    codes: Ints
    names: Sequence[str]


@dataclass(slots=True)
class ByName:
    """An object of numbers, from a matrix (outputs, names)."""

    values: Floats
    names: Sequence[str]


@dataclass(slots=True)
class Objects:
    """Any JSON values. They are encoded one by one, so keep them for rare outputs."""

    values: list[Any]


Column = NDArray[Any] | pl.Series | list[Any] | Named | ByName | Objects
"""A list holds strings or None. In a plain array, NaN is null."""
Fields = Mapping[str, Column]


def to_series(column: Column) -> pl.Series:
    if isinstance(column, np.ndarray):
        return pl.Series(np.ascontiguousarray(column), nan_to_null=True)
    if isinstance(column, Named):
        return pl.Series([*column.names, None], dtype=pl.String).gather(column.codes)
    if isinstance(column, ByName):
        parts = zip(column.names, column.values.T, strict=True)
        return pl.DataFrame({name: to_series(values) for name, values in parts}).to_struct()
    if isinstance(column, Objects):
        return pl.from_dicts([{"": v} for v in column.values], infer_schema_length=None).to_series()
    return column if isinstance(column, pl.Series) else pl.Series(column, dtype=pl.String)


def to_values(column: Column) -> list[Any]:
    if isinstance(column, np.ndarray):
        return [value if value == value else None for value in column.tolist()]
    if isinstance(column, list):
        return column
    if isinstance(column, Named):
        return [column.names[code] if code >= 0 else None for code in column.codes.tolist()]
    if isinstance(column, ByName):
        return [
            {name: x if x == x else None for name, x in zip(column.names, row, strict=True)}
            for row in column.values.tolist()
        ]
    return column.values if isinstance(column, Objects) else column.to_list()
