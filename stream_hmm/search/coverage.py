"""How often the interval held on the log at hand."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stream_hmm.arrays import Floats, Ints
from stream_hmm.search.observed import Observed
from stream_hmm.search.state import HIGH, LOW, MARK_CODE

TOLERANCE_S = 0.001  # Estimates are rounded to this.
_COLUMNS = ("session", "age", "action", "derived", "low", "high")
_MOST_ROWS = 100_000
_MOST_BATCHES = 500
_FEWEST_EVENTS = 30
_GOOD = (0.7, 0.9)


def wait_for_mark(session: str, is_mark: pl.Expr, age_s: pl.Expr) -> pl.Expr:
    """The seconds from each row to its session's next mark; null if there is none."""
    return (pl.when(is_mark).then(age_s).shift(-1).backward_fill() - age_s).over(session).clip(0)


def held(wait_s: pl.Expr, low_s: pl.Expr, high_s: pl.Expr) -> pl.Expr:
    return wait_s.is_between(low_s - TOLERANCE_S, high_s + TOLERANCE_S)


class Coverage:
    """Keeps the intervals of every session or, on a long log, of every second, fourth, ... one."""

    def __init__(self) -> None:
        self._stride = 1
        self._kept = np.empty((len(_COLUMNS), 0))
        self._batches: list[tuple[NDArray[Any], ...]] = []
        self._waiting = 0

    def note(self, serials: Ints, observed: Observed, numbers: Floats) -> None:
        """Take a batch's results, with the serial number of each row's session."""
        _, age_s, action, _, derived = observed
        self._batches.append((serials, age_s, action, derived, numbers[LOW], numbers[HIGH]))
        self._waiting += len(serials)
        if self._waiting > _MOST_ROWS // 10 or len(self._batches) > _MOST_BATCHES:
            self._sample()

    def remarks(self) -> list[str]:
        self._sample()
        rows = pl.DataFrame(dict(zip(_COLUMNS, self._kept, strict=True)))
        wait = wait_for_mark("session", pl.col("action") == MARK_CODE, pl.col("age"))
        hits = rows.select(held(wait, pl.col("low"), pl.col("high")).filter(pl.col("derived") == 0))
        scored = hits.to_series().drop_nulls()
        if rows.is_empty():
            return []
        if scored.is_empty():
            return [
                "no event was followed by a mark, so the 80% interval could not be checked; "
                "see [search.actions] and search.mark_after_dwell_s"
            ]
        share = scored.sum() / len(scored)
        sampled = f", in a sample of one session in {self._stride}" if self._stride > 1 else ""
        remark = (
            f"the 80% interval held for {share:.1%} of the {len(scored):,} events "
            f"that had a later mark{sampled}"
        )
        if len(scored) >= _FEWEST_EVENTS and not _GOOD[0] <= share <= _GOOD[1]:
            remark += "; the model fits this log poorly, so fit your own with `stream-hmm train`"
        return [remark]

    def _sample(self) -> None:
        if not self._batches:
            return
        serials, *columns = map(np.concatenate, zip(*self._batches, strict=True))
        rows = (serials & (self._stride - 1) == 0).nonzero()[0]
        new = np.array([column[rows] for column in (serials, *columns)])
        self._kept, self._batches, self._waiting = np.hstack([self._kept, new]), [], 0
        while self._kept.shape[1] > _MOST_ROWS:
            self._stride *= 2
            self._kept = self._kept[:, self._kept[0] % self._stride == 0]
