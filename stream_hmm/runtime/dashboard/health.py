"""How the monitor itself is doing."""

import time
from collections import deque
from itertools import pairwise
from typing import Any, NamedTuple

from stream_hmm.runtime.drift_output import ModelDrift

TICK_S = 1
_SAMPLES = 121
_RATE_SAMPLES = 5
_MOST_DRIFTS = 10


class Vitals(NamedTuple):
    """None stands for what a feed cannot know."""

    events: int | None = None
    lag: int | None = None
    """Events that wait to be read."""
    rejects: int | None = None
    live_keys: int | None = None


class Health:
    def __init__(self) -> None:
        self.source = ""
        self.problems: dict[str, str] = {}
        """What is wrong now, by the part that noticed."""
        self.drift: deque[ModelDrift] = deque(maxlen=_MOST_DRIFTS)
        self._vitals = Vitals()
        self._samples: deque[tuple[float, int]] = deque(maxlen=_SAMPLES)

    def update(self, vitals: Vitals) -> None:
        """A feed calls this every `TICK_S`."""
        self._vitals = vitals
        if vitals.events is None or (self._samples and vitals.events < self._samples[-1][1]):
            self._samples.clear()  # A worker has gone, or has started counting again.
        if vitals.events is not None:
            self._samples.append((time.monotonic(), vitals.events))

    def show(self) -> dict[str, Any]:
        recent = list(self._samples)[-_RATE_SAMPLES:]
        return self._vitals._asdict() | {
            "source": self.source,
            "problems": list(self.problems.values()),
            "rate": _rate(recent[0], recent[-1]) if len(recent) > 1 else None,
            "rates": [round(_rate(*pair), 1) for pair in pairwise(self._samples)],
            "drift": list(reversed(self.drift)),
        }


def _rate(earlier: tuple[float, int], later: tuple[float, int]) -> float:
    return (later[1] - earlier[1]) / max(later[0] - earlier[0], 1e-3)
