"""Whether a worker is doing its job and, if not, what is wrong."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

SURGE_REJECTS, SURGE_RECORDS = 50, 500
UNREACHABLE_S = 15
STALLED_S = 60

Clock = Callable[[], float]


class PartitionStatus:
    def __init__(self, clock: Clock = time.monotonic) -> None:
        self._clock = clock
        self._progressed: float | None = clock()
        self.lag = self.live_keys = 0

    @property
    def stalled_s(self) -> float:
        return 0 if self._progressed is None else self._clock() - self._progressed

    def note_progress(self) -> None:
        self._progressed = self._clock()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Waiting for a first record is no stall."""
        self._progressed = None
        try:
            yield
        finally:
            self.note_progress()


class Health:
    def __init__(self, clock: Clock = time.monotonic) -> None:
        self._clock = clock
        self._contact = clock()
        self._records = 0
        self._rejected_at: deque[int] = deque(maxlen=SURGE_REJECTS)
        self.partitions: dict[int, PartitionStatus] = {}

    def note_contact(self) -> None:
        self._contact = self._clock()

    def note_records(self, count: int, rejected_rows: Sequence[int]) -> None:
        self._rejected_at.extend(self._records + row for row in rejected_rows[-SURGE_REJECTS:])
        self._records += count

    def problems(self) -> list[str]:
        found = []
        if (silent_s := self._clock() - self._contact) > UNREACHABLE_S:
            found.append(f"Kafka has not answered for {silent_s:.0f} s")
        found += [
            f"partition {number} has been stalled for {status.stalled_s:.0f} s"
            for number, status in self.partitions.items()
            if status.stalled_s > STALLED_S
        ]
        recent = sum(self._records - at <= SURGE_RECORDS for at in self._rejected_at)
        if recent == SURGE_REJECTS:
            found.append(f"{recent} or more of the last {SURGE_RECORDS} records were rejected")
        return found
