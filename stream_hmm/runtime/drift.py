"""Watches a monitor's outputs, and says when the stream has moved away from its model."""

import math
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from stream_hmm.arrays import Floats, Ints
from stream_hmm.compiled import compiled
from stream_hmm.config.drift import DriftSettings
from stream_hmm.runtime.drift_output import DriftBlock, ModelDrift, Signal
from stream_hmm.stream.monitor import Monitor
from stream_hmm.stream.outputs import Outputs, iso_time

if TYPE_CHECKING:
    from river.drift import ADWIN

# A key's events are correlated. Counting only its first few keeps a block to at least two keys,
# and stops one long thread or session from speaking for the stream.
EVENTS_A_KEY = 32
BLOCK_EVENTS = 64
_RECENT_BLOCKS = 12
_MOST_NATS = 50.0
# ADWIN's bound takes its values to span about one. Block means span a fraction of a nat.
_ADWIN_SCALE = 2.0
_FLAG_RATE_SIGMAS = 5


class Change(NamedTuple):
    position: int
    signal: Signal
    expected: float
    observed: float
    message: str


@runtime_checkable
class Flagging(Protocol):
    """A monitor that knows what share of threads its threshold flags at post `min_posts`."""

    expected_flag_rate: float | None
    min_posts: int


class DriftWatch:
    """Adds `model.drift` to a monitor's outputs, the same however the events are batched.

    It saves nothing: make a new one whenever the monitor's state is restored.
    """

    def __init__(self, monitor: Monitor[Any], settings: DriftSettings) -> None:
        self._model = monitor.fingerprint
        self._signals: list[SurpriseSignal | FlagRateSignal] = [SurpriseSignal(settings)]
        if isinstance(monitor, Flagging) and 0 < (rate := monitor.expected_flag_rate or 0) < 1:
            self._signals.append(FlagRateSignal(rate, monitor.min_posts, settings))
        self._opened = self._watched = 0

    def observe(self, outputs: Outputs[Any]) -> None:
        if not len(outputs.n):
            return
        if not self._watched:
            self._opened = int(outputs.time[0])
        if changes := sorted(c for signal in self._signals for c in signal.changes(outputs)):
            alerts = [self._alert(change, outputs) for change in changes]
            positions = np.array([change.position for change in changes])
            outputs.blocks.append(DriftBlock(alerts, positions, [None] * len(alerts)))
        self._watched += len(outputs.n)

    def _alert(self, change: Change, outputs: Outputs[Any]) -> ModelDrift:
        n = self._watched + change.position + 1
        return ModelDrift(
            type="model.drift",
            id=f"model.drift:{change.signal}:{self._opened}:{n}",
            time=iso_time(int(outputs.time[change.position])),
            n=n,
            model=self._model,
            signal=change.signal,
            expected=round(change.expected, 6),
            observed=round(change.observed, 6),
            message=change.message,
        )


class SurpriseSignal:
    """ADWIN on how much more surprising events are than those before them.

    Each event is compared with earlier ones at the same place in their keys. Otherwise a start,
    when every key is young, would look like a change.
    """

    def __init__(self, settings: DriftSettings) -> None:
        self._settings = settings
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._places = np.zeros((EVENTS_A_KEY, 2))
        self._open_block = np.zeros(3)
        self._recent: deque[list[float]] = deque(maxlen=_RECENT_BLOCKS)
        self._adwin: ADWIN | None = None

    def changes(self, outputs: Outputs[Any]) -> Iterator[Change]:
        start = 0
        while change := self._next_change(outputs, start):
            yield change
            self._start_afresh()
            start = change.position + 1

    def _next_change(self, outputs: Outputs[Any], start: int) -> Change | None:
        surprise = np.array(outputs.surprise[start:], np.float64)
        blocks = np.empty((len(surprise) // BLOCK_EVENTS + 1, 3))
        n = np.array(outputs.n[start:], np.int64)
        filled = _fill_blocks(surprise, n, self._places, self._open_block, blocks)
        for row, *block in blocks[:filled].tolist():
            self._recent.append(block)
            if not self._trips(block[0]):
                continue
            excess, observed = np.mean(self._recent, axis=0).tolist()
            if abs(excess) >= self._settings.min_shift:
                expected, how = observed - excess, "worse" if excess > 0 else "better"
                message = (
                    f"The model predicts recent events {how} than earlier ones: "
                    f"{observed:.2f} nats of surprise an event, against {expected:.2f}."
                )
                return Change(start + int(row), "surprise", expected, observed, message)
        return None

    def _trips(self, excess: float) -> bool:
        if self._adwin is not None:
            self._adwin.update(excess * _ADWIN_SCALE)
            return self._adwin.drift_detected
        if len(self._recent) == _RECENT_BLOCKS:
            from river.drift import ADWIN  # It takes a second to load, which a short run is spared.

            self._adwin = ADWIN(self._settings.delta, clock=4)
            for earlier, _ in self._recent:
                self._adwin.update(earlier * _ADWIN_SCALE)
        return False


@compiled
def _fill_blocks(
    surprise: Floats, n: Ints, places: Floats, open_block: Floats, blocks: Floats
) -> int:
    """Write each full block's last row, mean excess and mean surprise; return how many filled.

    `places` (EVENTS_A_KEY, 2) holds the count and mean surprise at each place in a key, and
    `open_block` the count, excess and surprise summed since the last full block.
    """
    filled = 0
    for row in range(len(n)):
        if n[row] > EVENTS_A_KEY or math.isnan(surprise[row]):
            continue
        place = n[row] - 1
        nats = min(max(surprise[row], -_MOST_NATS), _MOST_NATS)
        excess = nats - places[place, 1]
        places[place, 0] += 1
        places[place, 1] += excess / places[place, 0]
        if places[place, 0] == 1:
            continue
        open_block[0] += 1
        open_block[1] += excess
        open_block[2] += nats
        if open_block[0] == BLOCK_EVENTS:
            blocks[filled, 0] = row
            blocks[filled, 1] = open_block[1] / BLOCK_EVENTS
            blocks[filled, 2] = open_block[2] / BLOCK_EVENTS
            open_block[0] = open_block[1] = open_block[2] = 0
            filled += 1
    return filled


class FlagRateSignal:
    """Compares the odds of a flag with the threshold's own, window by window.

    Only a thread's first chance of a flag counts, as the later ones depend on its length.
    """

    def __init__(self, expected: float, at_post: int, settings: DriftSettings) -> None:
        self._expected, self._at_post = expected, at_post
        self._limit = math.log(settings.flag_rate_factor)
        # Enough threads to put the limit that many standard errors from the expected log-odds.
        self._window = math.ceil((_FLAG_RATE_SIGMAS / self._limit) ** 2 / expected / (1 - expected))
        self._threads = self._flags = 0
        self._reported_side = 0.0

    def changes(self, outputs: Outputs[Any]) -> Iterator[Change]:
        flagged = np.zeros(len(outputs.n), np.bool_)
        for block in outputs.blocks:
            if block.type == "rumour.flag":
                flagged[block.position] = True
        rows = np.flatnonzero(outputs.n == self._at_post)
        while len(rows):
            taken, rows = np.split(rows, [self._window - self._threads])
            self._threads += len(taken)
            self._flags += int(flagged[taken].sum())
            if self._threads == self._window:
                yield from self._judge(int(taken[-1]))
                self._threads = self._flags = 0

    def _judge(self, position: int) -> Iterator[Change]:
        odds = (self._flags + 0.5) / (self._threads - self._flags + 0.5)
        distance = math.log(odds * (1 - self._expected) / self._expected)
        side = math.copysign(1, distance)
        if abs(distance) < self._limit / 2:  # Well inside, so that a rate at the limit is quiet.
            self._reported_side = 0
        elif abs(distance) > self._limit and side != self._reported_side:
            self._reported_side = side
            observed = self._flags / self._threads
            message = (
                f"{observed:.1%} of the last {self._threads:,} threads were flagged, "
                f"where the threshold was set for {self._expected:.1%}."
            )
            yield Change(position, "flag_rate", self._expected, observed, message)
