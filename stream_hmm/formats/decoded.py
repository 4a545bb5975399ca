"""What a reader hands back."""

from dataclasses import dataclass

import polars as pl

from stream_hmm.arrays import Ints
from stream_hmm.stream.counts import Counts


@dataclass(frozen=True, slots=True)
class Reject:
    """A record that cannot be used, with its original bytes."""

    source: str
    position: int
    """Its line, from 1, or its index among the values given to `Decoder.records`."""
    reason: str
    raw: bytes

    def __str__(self) -> str:
        return f"{self.source}:{self.position}: {self.reason}"


@dataclass(frozen=True, slots=True)
class Decoded:
    """Valid events in the columns of `Schema.dtypes`, and what became of the other records."""

    events: pl.DataFrame
    counts: Counts
    """Ignored and rejected records only: the monitor counts the events."""
    rejects: list[Reject]
    rows: Ints
    """For each event, the index of its record within the call."""
