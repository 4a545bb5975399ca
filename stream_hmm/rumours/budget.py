"""A threshold that flags as many threads of an unlabelled sample as moderators can read."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_hmm.errors import InputError
from stream_hmm.rumours.model import RumourModel
from stream_hmm.rumours.monitor import RumourMonitor
from stream_hmm.rumours.settings import RumourSettings
from stream_hmm.rumours.thresholds import expit

_HOUR_US = 3600e6
_EXTREME = 30  # Beyond these log-odds a probability is too near 0 or 1 to be a setting.


@dataclass(frozen=True)
class Budget:
    """The settings `threshold` and `flag_rate`, and the flags that they raise in the sample."""

    threshold: float
    flag_rate: float
    flags: int


class Survey:
    """How high each thread of a sample scores. `batches` are its posts in time order."""

    def __init__(
        self, model: RumourModel, settings: RumourSettings, batches: Iterable[pl.DataFrame]
    ) -> None:
        changes = {"emit": "all", "keep_text": False, "threshold": "balanced", "precision": None}
        monitor = RumourMonitor(model, settings.model_copy(update=changes))
        said = (monitor.process_frame(batch).frame("rumour.score") for batch in batches)
        columns = ("thread_id", "n", "log_odds", pl.col("time").str.to_datetime(time_zone="UTC"))
        scores = pl.concat(frame.select(columns) for frame in said if len(frame))
        opened = scores.filter(pl.col("n") == 1)
        self.threads = len(opened)
        # Late replies trail on for days, so the sample lasts for as long as threads open in it.
        self.hours = float(np.ptp(opened["time"].dt.epoch("us").to_numpy())) / _HOUR_US
        n, log_odds = pl.col("n"), pl.col("log_odds")
        self._at_first = scores.filter(n == settings.min_posts)["log_odds"].to_numpy()
        lives = scores.with_columns(life=(n == 1).cum_sum().over("thread_id"))
        checked = lives.filter(n >= settings.min_posts).group_by("thread_id", "life")
        peaks = checked.agg((log_odds - settings.late_margin * (n > settings.min_posts)).max())
        self._peaks = peaks["log_odds"].sort(descending=True).to_numpy()

    def budget(self, flags: float) -> Budget:
        """The lowest threshold that raises no more than that many flags."""
        allowed, peaks = int(flags + 1e-9), self._peaks
        if not 0 < allowed < len(peaks):
            raise InputError(
                f"that asks for {flags:.3g} flags from a sample in which {len(peaks):,} of "
                f"{self.threads:,} threads are long enough to flag: "
                + ("ask for fewer" if allowed else "use a larger sample")
            )
        # Scores have six decimals, so this lies just above the first thread that is left out.
        bar = float(np.clip(peaks[allowed] + 5e-7, -_EXTREME, _EXTREME))
        return Budget(expit(bar), float(np.mean(self._at_first >= bar)), int((peaks >= bar).sum()))
