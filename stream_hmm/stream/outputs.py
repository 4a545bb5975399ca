"""What a monitor says about a batch. It stays in columns until someone asks for rows or JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from operator import itemgetter
from typing import IO, Any, Generic, Protocol, TypeVar

import numpy as np
import polars as pl
from pydantic_core import to_json
from typing_extensions import TypedDict

from stream_hmm.arrays import Floats, Ints
from stream_hmm.stream.columns import Fields, Objects, to_series, to_values
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.events import Strings

Output = TypeVar("Output")
_EPOCH = datetime(1970, 1, 1)
_FEW_ROWS = 100


class Envelope(TypedDict):
    """The fields of every output about a key, beside `type` and the key itself."""

    id: str
    """The type, the key, the microsecond at which the key opened and `n`, joined by colons."""
    time: str
    """The event's time, in ISO 8601 and UTC."""
    n: int
    """The key's events so far."""
    model: str
    """The model's fingerprint."""


class ClosedEnvelope(Envelope):
    """The fields of every summary of a closed key. `time` is that of its last event."""

    evicted: bool
    """Whether the key was closed early, to stay within `max_live_keys`."""


def iso_time(microseconds: int) -> str:
    return (_EPOCH + timedelta(0, 0, microseconds)).isoformat("T", "microseconds") + "Z"


def encode_rows(rows: list[dict[str, Any]]) -> pl.Series:
    lines = [to_json(row, inf_nan_mode="null").decode() for row in rows]
    return pl.Series(lines, dtype=pl.String)


class Block(Protocol):
    """Outputs of one type, each with the position of the event that caused it."""

    type: str
    position: Ints
    keys: Strings

    def rows(self) -> list[dict[str, Any]]: ...

    def frame(self) -> pl.DataFrame: ...

    def lines(self) -> pl.Series: ...


@dataclass(slots=True)
class KeyedBlock:
    type: str
    position: Ints
    key_field: str
    keys: Strings
    opened: Ints
    time: Ints
    n: Ints
    model: str
    fields: Fields

    def rows(self) -> list[dict[str, Any]]:
        stems = (to_values(self.keys), self.opened.tolist(), self.time.tolist(), self.n.tolist())
        rows = [
            {
                "type": self.type,
                "id": f"{self.type}:{key}:{opened}:{n}",
                self.key_field: key,
                "time": iso_time(time),
                "n": n,
                "model": self.model,
            }
            for key, opened, time, n in zip(*stems, strict=True)
        ]
        for name, column in self.fields.items():
            for row, value in zip(rows, to_values(column), strict=True):
                row[name] = value
        return rows

    def frame(self) -> pl.DataFrame:
        stems: Fields = {"key": self.keys, "opened": self.opened, "time": self.time, "n": self.n}
        envelope = pl.DataFrame({name: to_series(column) for name, column in stems.items()}).select(
            pl.lit(self.type).alias("type"),
            pl.concat_str(pl.lit(self.type), "key", "opened", "n", separator=":").alias("id"),
            pl.col("key").alias(self.key_field),
            pl.col("time").cast(pl.Datetime("us")).dt.strftime("%Y-%m-%dT%H:%M:%S%.6fZ"),
            "n",
            pl.lit(self.model).alias("model"),
        )
        return envelope.hstack([to_series(c).alias(name) for name, c in self.fields.items()])

    def lines(self) -> pl.Series:
        """Both ways give the same bytes. A frame has the higher fixed cost."""
        if len(self.n) < _FEW_ROWS or any(isinstance(c, Objects) for c in self.fields.values()):
            return encode_rows(self.rows())
        return self.frame().to_struct().struct.json_encode()


@dataclass(slots=True)
class Outputs(Generic[Output]):
    """Iterate for one dictionary an output, in the order of the events that caused them."""

    blocks: list[Block]
    counts: Counts
    closed_keys: Sequence[str] = ()
    surprise: Floats = field(default_factory=lambda: np.empty(0))
    """Minus the log-likelihood of each processed event, given its key's past."""
    n: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """Each processed event's number within its key."""
    time: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    opened: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """When each processed event's key opened."""
    _lines: pl.DataFrame | None = field(default=None, init=False, repr=False)

    def __len__(self) -> int:
        return sum(len(block.position) for block in self.blocks)

    def __iter__(self) -> Iterator[Output]:
        placed: list[tuple[int, Any]] = []
        for block in self.blocks:
            placed += zip(block.position.tolist(), block.rows(), strict=True)
        placed.sort(key=itemgetter(0))
        return map(itemgetter(1), placed)

    def frame(self, output_type: str) -> pl.DataFrame:
        """The outputs of one type as a table, which is empty if there are none."""
        frames = [block.frame() for block in self.blocks if block.type == output_type]
        return pl.concat(frames, how="vertical_relaxed") if frames else pl.DataFrame()

    def lines(self) -> pl.DataFrame:
        """Each output's `key` and its JSON `line`, in order."""
        if self._lines is None:
            self._lines = self._encode()
        return self._lines

    def write(self, file: IO[bytes]) -> None:
        """Write JSON Lines."""
        self.lines().select("line").write_csv(file, include_header=False, quote_style="never")

    def _encode(self) -> pl.DataFrame:
        if not self.blocks:
            return pl.DataFrame(schema={"key": pl.String, "line": pl.String})
        parts = [pl.DataFrame({"key": to_series(b.keys), "line": b.lines()}) for b in self.blocks]
        if len(parts) == 1:
            return parts[0]
        positions = np.concatenate([block.position for block in self.blocks])
        return pl.concat(parts)[np.argsort(positions, kind="stable")]
