"""Watches a monitor's outputs, and says when the stream has moved away from its model."""

import math
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from stream_hmm.config.drift import DriftSettings
from stream_hmm.runtime.drift_cohorts import Cohorts
from stream_hmm.runtime.drift_output import DriftBlock, ModelDrift, Signal
from stream_hmm.stream.monitor import Monitor
from stream_hmm.stream.outputs import Outputs, iso_time

if TYPE_CHECKING:
    from river.drift import ADWIN

_RECENT_SAMPLES = 12
# ADWIN's bound takes its values to span about one. Sample means span a fraction of a nat.
_ADWIN_SCALE = 2.0
_ADWIN_STRIDE = 4
_FLAG_RATE_SIGMAS = 5
_OVERSHOOT_SIGMAS = 2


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
    """ADWIN on the mean surprise of each cohort of new keys."""

    def __init__(self, settings: DriftSettings) -> None:
        self._settings = settings
        self._cohorts = Cohorts(settings.horizon_s)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._recent: deque[float] = deque(maxlen=2 * _RECENT_SAMPLES)
        self._samples, self._nats = 0, 0.0
        self._adwin: ADWIN | None = None

    def changes(self, outputs: Outputs[Any]) -> Iterator[Change]:
        samples = self._cohorts.samples(outputs.surprise, outputs.n, outputs.time, outputs.opened)
        for position, nats in samples.tolist():
            self._recent.append(nats)
            self._samples += 1
            self._nats += nats
            if self._trips(nats) and (change := self._change(position)):
                yield change
                self._start_afresh()

    def _trips(self, nats: float) -> bool:
        unseen = [nats]
        if self._adwin is None:
            if len(self._recent) < 2 * _RECENT_SAMPLES:
                return False
            from river.drift import ADWIN  # It takes a second to load, which a short run is spared.

            self._adwin = ADWIN(self._settings.delta, clock=_ADWIN_STRIDE)
            unseen = list(self._recent)
        tripped = False
        for sample in unseen:
            self._adwin.update(sample * _ADWIN_SCALE)
            tripped |= self._adwin.drift_detected
        return tripped

    def _change(self, position: int) -> Change | None:
        latest = sum(list(self._recent)[-_RECENT_SAMPLES:])
        observed = latest / _RECENT_SAMPLES
        expected = (self._nats - latest) / (self._samples - _RECENT_SAMPLES)
        if abs(observed - expected) < self._settings.min_shift:
            return None
        message = (
            f"The model predicts recent events {'worse' if observed > expected else 'better'} than "
            f"earlier ones: {observed:.2f} nats of surprise an event, against {expected:.2f}."
        )
        return Change(position, "surprise", expected, observed, message)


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
        self._side, self._reported = 0.0, False
        self._overshoot = 0.0
        """How far past the limit the windows on that side have gone in all: a CUSUM."""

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
            side = 0
        if side != self._side:
            self._side, self._reported, self._overshoot = side, False, 0.0
        self._overshoot = max(self._overshoot + abs(distance) - self._limit, 0)
        standard_error = self._limit / _FLAG_RATE_SIGMAS
        if self._overshoot > _OVERSHOOT_SIGMAS * standard_error and not self._reported:
            self._reported = True
            observed = self._flags / self._threads
            message = (
                f"{observed:.1%} of the last {self._threads:,} threads were flagged, "
                f"where the threshold was set for {self._expected:.1%}."
            )
            yield Change(position, "flag_rate", self._expected, observed, message)
