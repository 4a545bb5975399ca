"""Sessions drawn from a custom model."""

import numpy as np
import polars as pl

from stream_hmm import hmm as core
from stream_hmm.arrays import Floats
from stream_hmm.custom.model import ACTION, CustomModel

_FIRST_SESSION_MS = 946_684_800_000  # 2000-01-01.
_BETWEEN_SESSIONS_S = 20
_LONGEST_S = 86_400
_UNTIMED_S = 1.0  # What an action lasts under a model without durations.


def sample(model: CustomModel, count: int, seed: int, length: int) -> pl.DataFrame:
    """The events of `count` overlapping sessions by time, each with its true `state`."""
    rng = np.random.default_rng(seed)
    classes = rng.choice(len(model.hmms), count, p=model.shares)
    frames = []
    for index, (label, hmm) in enumerate(model.hmms.items()):
        sessions = np.flatnonzero(classes == index)
        events = _events(hmm, len(sessions), length, rng)
        frames.append(events.with_columns(session_id=sessions.repeat(length), label=pl.lit(label)))
    events = pl.concat(frames)
    starts = (1000 * rng.exponential(_BETWEEN_SESSIONS_S, count).cumsum()).astype(np.int64)
    lasted = (1000 * pl.col("duration").fill_null(_UNTIMED_S)).round().cast(pl.Int64)
    age = (lasted.cum_sum() - lasted).over("session_id")
    unused = ["label"] * (not model.classes) + ["duration"] * (not events["duration"].count())
    return events.select(
        pl.format("session-{}", pl.col("session_id") + 1).alias("session_id"),
        (1000 * (age + pl.Series(_FIRST_SESSION_MS + starts)[events["session_id"]])).alias(
            "timestamp"
        ),
        pl.exclude("session_id", *unused),
    ).sort("timestamp", maintain_order=True)


def _events(hmm: core.HMM, sessions: int, length: int, rng: np.random.Generator) -> pl.DataFrame:
    drawn, channel = core.sample(hmm, np.full(sessions, length), rng), hmm.channels[ACTION]
    action = drawn.observations.pop(ACTION)
    seconds: Floats = np.full(len(drawn.states), np.nan)
    if isinstance(action, tuple):
        action, seconds = action
    elif channel.densities:
        seconds, action = np.asarray(action, float), np.zeros_like(drawn.states)
    columns = {
        "action": pl.Series(channel.symbols).gather(action),
        "duration": seconds.clip(0, _LONGEST_S).round(3),
        "state": pl.Series(hmm.states).gather(drawn.states),
    }
    return pl.DataFrame(columns | drawn.observations, nan_to_null=True)
