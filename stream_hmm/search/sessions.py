"""A recorded log as whole sessions, for training and evaluation."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stream_hmm.arrays import Floats, Ints
from stream_hmm.errors import InputError
from stream_hmm.search.actions import ActionMap
from stream_hmm.search.coverage import wait_for_mark
from stream_hmm.search.events import END
from stream_hmm.search.observed import Observed, with_dwell_marks
from stream_hmm.search.settings import SearchSettings
from stream_hmm.search.state import LASTING, MARK_CODE
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.events import EventFrame


@dataclass(frozen=True)
class Sessions:
    """One row an action, a session after another.

    The columns are `session` and `user` (numbers), `age_s`, `action` (its place in `actions`),
    `stated_s`, `derived` (as in `Observed`), `timed` (a mark, or an event with a duration) and
    `wait_s`, the true time to the next mark. With too few users, each session counts as one.
    """

    rows: pl.DataFrame
    actions: tuple[str, ...]

    def __len__(self) -> int:
        return self.rows.height

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.rows[column].to_numpy(writable=True)

    def where(self, condition: pl.Expr | NDArray[Any]) -> Self:
        return type(self)(self.rows.filter(condition), self.actions)

    def count(self, column: str) -> int:
        return self.rows[column].n_unique()

    @property
    def lengths(self) -> Ints:
        return self.rows["session"].rle().struct.field("len").to_numpy().astype(np.int64)

    def symbols(self) -> tuple[str, ...]:
        """The alphabet of an HMM of these sessions."""
        return (*(self.actions[code] for code in np.unique(self["action"])), END)

    def codes(self, names: tuple[str, ...]) -> Ints:
        """The place of each row's action in `names`, or their number if it has none."""
        return np.array([(*names, name).index(name) for name in self.actions]).take(self["action"])

    def mean_by_action(self, values: Floats) -> Floats:
        """From (rows, columns) to (actions, columns). NaN is left out; the mean of nothing is 0."""
        member = self["action"] == np.arange(len(self.actions))[:, None]
        counts = member @ np.isfinite(values).astype(float)
        return np.asarray(member @ np.nan_to_num(values) / counts.clip(1))

    def durations_s(self) -> Floats:
        """As stated, or else up to the next action; NaN where there is neither."""
        gaps = np.diff(self["age_s"], append=np.nan).clip(0)
        gaps[self.lengths.cumsum() - 1] = np.nan
        return np.where(np.isnan(self["stated_s"]), gaps, self["stated_s"])

    def without_stated_durations(self) -> Self:
        return type(self)(self.rows.with_columns(stated_s=np.nan), self.actions)

    def folds(self, count: int, seed: int) -> Ints:
        """Each row's fold. Users are dealt at random, first those who have a wait to score."""
        users, index = np.unique(self["user"], return_inverse=True)
        idle = np.bincount(index, ~np.isnan(self["wait_s"])) == 0
        order = np.lexsort((np.random.default_rng(seed).random(len(users)), idle))
        return np.asarray(order.argsort()[index] % count)

    def users_with_waits(self) -> int:
        return self.where(pl.col("wait_s").is_not_null()).count("user")

    def sample(self, most_rows: int, seed: int) -> Self:
        """Sessions drawn at random, up to about this many rows, none giving over a tenth."""
        if len(self) <= most_rows:
            return self
        heads = self.where(pl.int_range(pl.len()).over("session") < most_rows // 10)
        lengths = heads.lengths
        order = np.random.default_rng(seed).permutation(len(lengths))
        chosen = np.zeros(len(lengths), bool)
        chosen[order] = lengths[order].cumsum() - lengths[order] < most_rows
        return heads.where(chosen.repeat(lengths))


def read_sessions(events: pl.DataFrame, settings: SearchSettings) -> tuple[Sessions, Counts]:
    """Map the actions, cut sessions where they idle, and derive marks, as the monitor does."""
    mapping, counts = ActionMap(settings), Counts()
    frame = EventFrame(events)
    events = events.select("session_id", "timestamp").with_columns(
        user=frame.column("user"),
        stated_s=frame.numbers("duration"),
        action=mapping.classify(frame, counts),
    )
    events = _cut(events.filter(pl.col("action") >= 0), settings.idle_timeout_s)
    if events.is_empty():
        raise InputError(
            f"no action is mapped; the log has {counts.describe_ignored() or 'none'}. "
            "List the log's names for query, snippet, abstract and mark under [search.actions]"
        )
    counts.processed = events.height
    sessions = Sessions(events, mapping.names)
    columns = (sessions[name] for name in ("session", "age_s", "action", "stated_s"))
    observed, user = Observed(*columns, np.zeros(len(events), bool)), sessions["user"]  # type: ignore[call-arg]
    if (dwell_s := settings.mark_after_dwell_s) is not None:
        lasting = np.zeros(observed.slot[-1] + 1, LASTING)
        observed, source = with_dwell_marks(observed, sessions["gap_s"], dwell_s, lasting)
        user = user[source]
    names = ("session", "age_s", "action", "stated_s", "derived")
    rows = pl.DataFrame(dict(zip(names, observed, strict=True))).with_columns(
        user=user,
        timed=pl.col("stated_s").is_not_nan() | (pl.col("action") == MARK_CODE),
        wait_s=wait_for_mark("session", pl.col("action") == MARK_CODE, pl.col("age_s")),
    )
    if rows["wait_s"].null_count() == rows.height:
        raise InputError(_no_marks(settings, counts))
    if Sessions(rows, mapping.names).users_with_waits() < settings.training.folds:
        rows = rows.with_columns(user="session")
    return Sessions(rows, mapping.names), counts


def _cut(events: pl.DataFrame, idle_timeout_s: float) -> pl.DataFrame:
    """Number the sessions and users. A session with no `user` is a user of its own."""
    gap_s = pl.col("timestamp").diff() / 1e6
    opens = (pl.col("session_id").ne_missing(pl.col("session_id").shift())) | (
        gap_s > idle_timeout_s
    )
    named = pl.col("user").replace("", None).drop_nulls().first().over("session_id")
    return (
        events.sort("session_id", "timestamp", maintain_order=True)
        .with_columns(
            session=opens.cum_sum().cast(pl.Int64),
            gap_s=pl.when(~opens).then(gap_s),
            user=pl.coalesce("user " + named, "session " + pl.col("session_id")).rank("dense"),
        )
        .with_columns(age_s=(pl.col("timestamp") - pl.first("timestamp")).over("session") / 1e6)
    )


def _no_marks(settings: SearchSettings, counts: Counts) -> str:
    ignored = f" (unmapped: {counts.describe_ignored()})" if counts.ignored else ""
    dwell = (
        "set search.mark_after_dwell_s = 30 to count a long read as one"
        if settings.mark_after_dwell_s is None
        else f"lower the dwell time, search.mark_after_dwell_s = {settings.mark_after_dwell_s:g}"
    )
    return (
        f"no event is followed by a mark{ignored}, so there is no time to learn. Map an action to "
        f"mark under [search.actions], or map clicks to abstract and {dwell}"
    )
