"""Plays a recorded log at a multiple of the pace at which it was recorded."""

import time
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

LONGEST_PAUSE_S = 60
"""Real logs skip nights and years, which nobody wants to sit through."""


class Pacer:
    def __init__(self, time_field: str, speed: float | None) -> None:
        self._time_field = time_field
        self._speed = speed
        self._latest: int | None = None
        self._due = 0.0

    def slices(self, events: pl.DataFrame) -> Iterator[tuple[float, pl.DataFrame]]:
        """Cut `events` into runs, each with the seconds to wait before it is due."""
        if self._speed is None or events.is_empty():
            yield 0, events
            return
        times = events[self._time_field].to_numpy()
        if self._latest is None:
            self._latest, self._due = int(times[0]), time.monotonic()
        reached = np.maximum.accumulate(np.r_[self._latest, times])
        due = self._due + np.minimum(np.diff(reached) / 1e6 / self._speed, LONGEST_PAUSE_S).cumsum()
        self._latest, self._due = int(reached[-1]), due[-1]
        start = 0
        while start < len(due):
            now = time.monotonic()
            end = int(np.searchsorted(due, max(now, due[start]), side="right"))
            yield max(due[start] - now, 0), events[start:end]
            start = end

    def wait_for(self, events: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """The same runs, each yielded once it is due."""
        for pause, run in self.slices(events):
            time.sleep(pause)
            yield run


def paced(
    frames: Iterable[pl.DataFrame], time_field: str, speed: float | None
) -> Iterator[pl.DataFrame]:
    pacer = Pacer(time_field, speed)
    for events in frames:
        yield from pacer.wait_for(events)
