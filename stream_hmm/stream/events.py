"""A batch of events, read column by column in the forms that compiled loops take.

A frame costs tens of microseconds a column however short it is, so a single event has its own
reader behind the same protocol.
"""

import unicodedata
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import polars as pl

from stream_hmm.arrays import Bytes, Floats, Ints

NO_TIME = -(2**62)
Strings = pl.Series | list[Any]


class Events(Protocol):
    def __len__(self) -> int: ...

    def take(self, rows: Ints) -> "Events":
        """The events at these ascending positions."""

    def strings(self, name: str) -> list[Any]:
        """Python strings, with None where the field is missing."""

    def column(self, name: str) -> Strings:
        """Strings in whichever form is cheapest to pass on to an output."""

    def utf8(self, name: str) -> tuple[Bytes, Ints]:
        """All the strings end to end, and `len + 1` offsets. A missing one is empty."""

    def codes(self, name: str, table: Mapping[str, int]) -> Ints:
        """Each string's entry in `table`, or -1. Case and outer spaces are folded away."""

    def numbers(self, name: str) -> Floats:
        """Numbers, or flags as 0 and 1, with NaN where the field is missing."""

    def times(self, name: str) -> Ints:
        """Microseconds since 1970, with `NO_TIME` where the field is missing."""


def fold(name: str) -> str:
    """The spelling under which `Events.codes` looks a name up."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


class EventFrame:
    """Events in a frame with the columns of `Schema.dtypes`. Optional columns may be absent."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def __len__(self) -> int:
        return self._frame.height

    def take(self, rows: Ints) -> "EventFrame":
        return EventFrame(self._frame[rows])

    def strings(self, name: str) -> list[Any]:
        return self.column(name).to_list()

    def column(self, name: str) -> pl.Series:
        return self._series(name, pl.String)

    def utf8(self, name: str) -> tuple[Bytes, Ints]:
        strings = self._filled(name, pl.String, "")
        offsets = np.zeros(len(strings) + 1, np.int64)
        np.cumsum(strings.str.len_bytes().to_numpy(), out=offsets[1:])
        return np.frombuffer(strings.str.join("").cast(pl.Binary).item(), np.uint8), offsets

    def codes(self, name: str, table: Mapping[str, int]) -> Ints:
        strings = self._filled(name, pl.String, "")
        spellings = strings.unique()
        known = np.array([table.get(fold(spelling), -1) for spelling in spellings], np.int64)
        return np.asarray(known[strings.cast(pl.Enum(spellings)).to_physical().to_numpy()])

    def numbers(self, name: str) -> Floats:
        return self._series(name, pl.Float64).to_numpy(writable=True)

    def times(self, name: str) -> Ints:
        return self._filled(name, pl.Int64, NO_TIME).to_numpy(writable=True)

    def _filled(self, name: str, dtype: type[pl.DataType], fill: object) -> pl.Series:
        series = self._series(name, dtype)
        return series.fill_null(fill) if series.has_nulls() else series

    def _series(self, name: str, dtype: type[pl.DataType]) -> pl.Series:
        if name not in self._frame.columns:
            return pl.Series(name, dtype=dtype).extend_constant(None, len(self))
        series = self._frame.get_column(name)
        return series if series.dtype == dtype else series.cast(dtype)


class OneEvent:
    """A single row from `Schema.read`."""

    def __init__(self, row: dict[str, Any]) -> None:
        self._row = row

    def __len__(self) -> int:
        return 1

    def take(self, rows: Ints) -> Events:
        return self if len(rows) else EventFrame(pl.DataFrame())

    def strings(self, name: str) -> list[Any]:
        return [self._row.get(name)]

    column = strings

    def utf8(self, name: str) -> tuple[Bytes, Ints]:
        encoded = (self._row.get(name) or "").encode()
        return np.frombuffer(encoded, np.uint8), np.array([0, len(encoded)])

    def codes(self, name: str, table: Mapping[str, int]) -> Ints:
        return np.array([table.get(fold(self._row.get(name) or ""), -1)])

    def numbers(self, name: str) -> Floats:
        return np.array([self._row.get(name)], np.float64)

    def times(self, name: str) -> Ints:
        time = self._row.get(name)
        return np.array([NO_TIME if time is None else time])
