"""Operating points: measured on held-out training threads, and chosen by the settings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stream_hmm.arrays import Bools, Floats
from stream_hmm.errors import InputError
from stream_hmm.rumours.model import Detector, OperatingPoint
from stream_hmm.rumours.settings import RumourSettings

HIGH_RECALL = 0.9


def logit(share: float) -> float:
    return math.log(share / (1 - share))


def expit(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def precision_at(base_rate: float, recall: float, false_positive_rate: float) -> float:
    """The share of flags that are right, where `base_rate` of all threads are rumours."""
    hits = base_rate * recall
    return hits / (hits + (1 - base_rate) * false_positive_rate) if hits else 0.0


def trace_curve(log_odds: Floats, truth: Bools, weights: Floats) -> list[OperatingPoint]:
    """A point for each hundredth of the rumours and each fiftieth of all threads."""
    levels = np.unique(log_odds)
    cuts = (levels + np.append(levels[0] - 1, levels[:-1])) / 2
    marks = np.union1d(
        np.quantile(log_odds[truth], np.arange(100) / 100, method="lower"),
        np.quantile(log_odds, np.arange(50) / 50, method="lower"),
    )

    def share(flagged: Bools, among: Bools | slice) -> float:
        return round(float(np.average(flagged[among], weights=weights[among])), 5)

    return [
        OperatingPoint(
            log_odds=round(cut, 7),
            recall=share(log_odds >= cut, truth),
            false_positive_rate=share(log_odds >= cut, ~truth),
            flag_rate=share(log_odds >= cut, slice(None)),
        )
        for cut in cuts[np.searchsorted(levels, marks)].tolist()
    ]


def balanced_point(curve: Sequence[OperatingPoint], base_rate: float) -> OperatingPoint:
    """The point with the best macro-F1, which weighs both classes alike."""

    def macro_f1(point: OperatingPoint) -> float:
        hits, passes = base_rate * point.recall, (1 - base_rate) * (1 - point.false_positive_rate)
        errors = 1 - hits - passes
        return hits / (2 * hits + errors) + passes / (2 * passes + errors)

    return max(curve, key=macro_f1)


@dataclass(frozen=True)
class Threshold:
    """Where the settings put the bar. `log_odds` includes `shift`, the effect of `base_rate`."""

    log_odds: float
    shift: float
    flag_rate: float


def choose_threshold(detector: Detector, settings: RumourSettings) -> Threshold:
    base_rate = settings.base_rate or detector.base_rate
    shift = logit(base_rate) - logit(detector.base_rate)
    if isinstance(settings.threshold, float):
        point = _point_at(detector.curve, logit(settings.threshold) - shift)
    elif settings.precision:
        point = _precise_point(detector.curve, settings.precision, base_rate)
    elif settings.threshold == "high_recall":
        point = min(detector.curve, key=lambda p: (p.recall < HIGH_RECALL, -p.log_odds))
    else:
        point = balanced_point(detector.curve, base_rate) if shift else detector.balanced
    mixed = base_rate * point.recall + (1 - base_rate) * point.false_positive_rate
    expected = mixed if settings.base_rate else point.flag_rate
    flag_rate = expected if settings.flag_rate is None else settings.flag_rate
    return Threshold(point.log_odds + shift, shift, flag_rate)


def _point_at(curve: Sequence[OperatingPoint], log_odds: float) -> OperatingPoint:
    known = [point.log_odds for point in curve]
    rates = {
        name: float(np.interp(log_odds, known, [getattr(point, name) for point in curve]))
        for name in ("recall", "false_positive_rate", "flag_rate")
    }
    return OperatingPoint(log_odds=log_odds, **rates)


def _precise_point(
    curve: Sequence[OperatingPoint], wanted: float, base_rate: float
) -> OperatingPoint:
    precisions = [precision_at(base_rate, p.recall, p.false_positive_rate) for p in curve]
    for point, precision in zip(curve, precisions, strict=True):
        if precision >= wanted:
            return point
    raise InputError(
        f"precision {wanted:g} is out of this model's reach: at a base rate of {base_rate:.3g}, "
        f"the best that it showed in training is {math.floor(max(precisions) * 100) / 100:g}"
    )
