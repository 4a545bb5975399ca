"""The one output that is about a model, and so has no key."""

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl
from typing_extensions import TypedDict

from stream_hmm.arrays import Ints
from stream_hmm.stream.events import Strings
from stream_hmm.stream.outputs import encode_rows

Signal = Literal["surprise", "flag_rate"]


class ModelDrift(TypedDict):
    """The stream is no longer what it was, or what the threshold was set for. It is advisory."""

    type: Literal["model.drift"]
    id: str
    """The type, the signal, the microsecond of the first event watched and `n`."""
    time: str
    """The time of the event that tripped it, in ISO 8601 and UTC."""
    n: int
    """The events watched so far, on this partition and since the last start."""
    model: str
    """The model's fingerprint."""
    signal: Signal
    expected: float
    """The mean surprise before the change, in nats, or the flag rate that the threshold implies."""
    observed: float
    """The same measure on recent events."""
    message: str
    """What happened, in a sentence."""


@dataclass(slots=True)
class DriftBlock:
    alerts: list[ModelDrift]
    position: Ints
    keys: Strings
    type: str = "model.drift"

    def rows(self) -> list[dict[str, Any]]:
        return [dict(alert) for alert in self.alerts]

    def frame(self) -> pl.DataFrame:
        return pl.from_dicts(self.rows())

    def lines(self) -> pl.Series:
        return encode_rows(self.rows())
