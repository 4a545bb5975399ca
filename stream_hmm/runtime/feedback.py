"""What moderators' verdicts say about a model, and the labels that they make.

Moderators do not judge a fair sample: they start from the top of the queue, and see unflagged
threads only in an audit. So a verdict belongs to a stratum, a band of flags or the audit, and
stands for an equal part of that stratum's threads.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from river import metrics, stats

from stream_hmm.arrays import Floats
from stream_hmm.runtime.feedback_store import Census, Verdict, VerdictStore
from stream_hmm.stream.report import Cell, Report, Table

BANDS = tuple(f"flagged at {low}-{low + 20}%" for low in range(0, 100, 20))
AUDIT = "unflagged"
CLOSED_FLAGGED = "closed after a flag"
_DRAWS = 2000


def band(p_rumour: float) -> str:
    return BANDS[min(max(int(p_rumour * len(BANDS)), 0), len(BANDS) - 1)]


@dataclass
class Stratum:
    predicted: stats.Mean = field(default_factory=stats.Mean)
    observed: stats.Mean = field(default_factory=stats.Mean)

    @property
    def verdicts(self) -> int:
        return round(self.observed.n)

    @property
    def rumours(self) -> int:
        return round(self.observed.n * self.observed.get())


class Scorecard:
    """Each thread's latest verdict, and River's running means for each stratum."""

    def __init__(self) -> None:
        self.verdicts: dict[str, Verdict] = {}
        self.census: Census = {}
        self._strata: dict[str, dict[str, Stratum]] = defaultdict(lambda: defaultdict(Stratum))

    @classmethod
    def of(cls, store: VerdictStore) -> Self:
        scorecard = cls()
        scorecard.census = store.census()
        for verdict in store.since(0).values():
            scorecard.update(verdict)
        return scorecard

    def update(self, verdict: Verdict) -> None:
        if earlier := self.verdicts.pop(verdict.thread_id, None):
            verdict = verdict._replace(origin=verdict.origin or earlier.origin)
            if earlier.origin and earlier.is_rumour is not None:
                stratum = self._strata[earlier.origin.model][earlier.origin.stratum]
                stratum.predicted.revert(earlier.origin.p_rumour)
                stratum.observed.revert(earlier.is_rumour)
        self.verdicts[verdict.thread_id] = verdict
        if verdict.origin and verdict.is_rumour is not None:
            stratum = self._strata[verdict.origin.model][verdict.origin.stratum]
            stratum.predicted.update(verdict.origin.p_rumour)
            stratum.observed.update(verdict.is_rumour)

    def scores(self, model: str) -> dict[str, Cell]:
        """Precision and recall with 90% intervals, each null until the verdicts can tell."""
        strata, threads = self._judged(model), self._threads(model)
        flags = {name: stratum for name, stratum in strata.items() if name != AUDIT}
        matrix = metrics.ConfusionMatrix()
        for name, stratum in strata.items():
            share = stratum.rumours / stratum.verdicts
            matrix.update(True, name != AUDIT, threads[name] * share)
            matrix.update(False, name != AUDIT, threads[name] * (1 - share))
        covered = sum(self._seen(model, name) for name in flags)
        scores: dict[str, Cell] = {
            "model": model,
            "flags_judged": sum(stratum.verdicts for stratum in flags.values()),
            "audited": strata[AUDIT].verdicts if AUDIT in strata else 0,
            "flags_covered": covered / sum(self._seen(model, b) for b in BANDS) if flags else None,
        }
        # The bands share one Jeffreys prior, or a few verdicts in each would be pulled to a half.
        found = np.sum([threads[b] * _draws(s, 0.5 / len(flags)) for b, s in flags.items()], axis=0)
        precision = recall = None
        if flags:
            precision = metrics.Precision(matrix).get(), found / sum(threads[b] for b in flags)
        if flags and AUDIT in strata and any(stratum.rumours for stratum in strata.values()):
            missed = threads[AUDIT] * _draws(strata[AUDIT], 0.5)
            recall = metrics.Recall(matrix).get(), found / (found + missed)
        return scores | _with_interval("precision", precision) | _with_interval("recall", recall)

    def calibration(self, model: str) -> list[dict[str, Cell]]:
        return [
            {
                "model": model,
                "threads": name,
                "verdicts": stratum.verdicts,
                "predicted": stratum.predicted.get(),
                "observed": stratum.rumours / stratum.verdicts,
            }
            for name, stratum in self._judged(model).items()
        ]

    def labels(self) -> Iterator[dict[str, Cell]]:
        """Rows for `train --labels`. The weights average 1."""
        weights = {
            (model, name): threads / self._strata[model][name].verdicts
            for model in self._strata
            for name, threads in self._threads(model).items()
        }
        judged = [verdict for verdict in self.verdicts.values() if verdict.is_rumour is not None]
        sampled = [weights[verdict.origin[:2]] for verdict in judged if verdict.origin]
        scale = len(sampled) / sum(sampled) if sampled else 1
        for thread_id, is_rumour, veracity, origin in judged:
            weight = weights[origin[:2]] * scale if origin else 1.0
            yield {
                "thread_id": thread_id,
                "is_rumour": is_rumour,
                "veracity": veracity,
                "weight": float(f"{weight:.6g}"),
            }

    def report(self) -> Report:
        models = [model for model in self._strata if self._judged(model)]
        judged = [verdict for verdict in self.verdicts.values() if verdict.is_rumour is not None]
        notes = [f"{len(judged):,} threads have a verdict."]
        if loose := sum(not verdict.origin for verdict in judged):
            notes.append(
                f"{loose:,} are not known to have been flagged or audited: they are exported but "
                "not scored. `verdicts add --alerts` or a running dashboard matches them to flags."
            )
        tables = {
            "scores": Table("Scores, with 90% intervals", [self.scores(model) for model in models]),
            "calibration": Table("Calibration", [r for m in models for r in self.calibration(m)]),
        }
        return Report(tables if models else {}, notes)

    def _judged(self, model: str) -> dict[str, Stratum]:
        strata = self._strata.get(model, {})
        return {
            name: strata[name]
            for name in (AUDIT, *BANDS)
            if name in strata and strata[name].verdicts
        }

    def _seen(self, model: str, name: str) -> int:
        stratum = self._strata[model].get(name)
        return max(self.census.get((model, name), 0), stratum.verdicts if stratum else 0)

    def _threads(self, model: str) -> dict[str, float]:
        """How many threads the verdicts of each stratum stand for."""
        threads: dict[str, float] = {name: self._seen(model, name) for name in self._judged(model)}
        flags = sum(self._seen(model, name) for name in BANDS) if threads else 0
        covered = sum(count for name, count in threads.items() if name != AUDIT)
        for name in threads.keys() - {AUDIT}:
            threads[name] *= flags / covered
        # A flag shows at once and an unflagged thread only when it closes, so the two are set
        # against each other among closed threads.
        if AUDIT in threads and (closed := self.census.get((model, CLOSED_FLAGGED))):
            threads[AUDIT] *= max(flags / closed, 1)
        return threads


def _draws(stratum: Stratum, prior: float) -> Floats:
    """Plausible shares of rumours among the stratum's threads."""
    rumours, others = stratum.rumours, stratum.verdicts - stratum.rumours
    rng = np.random.default_rng([rumours, others, round(stratum.predicted.get() * 1000)])
    return rng.beta(rumours + prior, others + prior, _DRAWS)


def _with_interval(name: str, estimate: tuple[float, Floats] | None) -> dict[str, Cell]:
    names = name, f"{name}_low", f"{name}_high"
    if estimate is None:
        return dict.fromkeys(names)
    value, draws = estimate
    low, high = np.quantile(draws, [0.05, 0.95]).tolist()
    return dict(zip(names, (value, min(low, value), max(high, value)), strict=True))
