"""What the readers of JSON, tables and platforms all hand to validation."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from stream_hmm.arrays import Bools, Ints
from stream_hmm.formats.decoded import Decoded, Reject
from stream_hmm.stream.counts import Counts

Rejecter = Callable[[int, str], Reject]
"""Makes the reject of the record at an index, given the reason."""


@dataclass(slots=True)
class Cells:
    """Values as they were written, in a column for each field that the records have."""

    columns: dict[str, pl.Series]
    rows: Ints
    """For each row, the index of its record among those that were read together."""
    reject: Rejecter
    longest: float = math.inf
    """No cell has more characters than this."""
    from_table: bool = False
    """Whether numbers may be spelled as people spell them, as in `1.234,5`."""
    mistyped: dict[int, dict[str, Any]] = field(default_factory=dict)
    """By row and field, the JSON values that only look like strings in `columns`."""
    origins: Ints | None = None
    """If those records came out of lines or pages, the index of each one's in the call."""

    def without(self, dropped: Bools) -> "Cells":
        if not dropped.any():
            return self
        columns = {name: column.filter(~dropped) for name, column in self.columns.items()}
        moved = np.cumsum(~dropped) - 1
        mistyped = {int(moved[row]): odd for row, odd in self.mistyped.items() if not dropped[row]}
        return replace(self, columns=columns, rows=self.rows[~dropped], mistyped=mistyped)


@dataclass(slots=True)
class Ledger:
    """The records of one call that gave no event."""

    counts: Counts = field(default_factory=Counts)
    rejects: list[Reject] = field(default_factory=list)

    def ignore(self, cause: str, count: int = 1) -> None:
        if count:
            self.counts.ignore({cause: count})

    def copy(self) -> "Ledger":
        return Ledger(Counts(ignored=dict(self.counts.ignored)), list(self.rejects))

    def close(self, events: pl.DataFrame, rows: Ints) -> Decoded:
        self.counts.rejected = len(self.rejects)
        self.rejects.sort(key=lambda reject: (reject.source, reject.position))
        return Decoded(events, self.counts, self.rejects, rows)
