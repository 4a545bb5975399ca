"""Simulated search logs in the wire format, of any size."""

from pathlib import Path

import numpy as np
import polars as pl

ACTIONS = ("query", "snippet", "abstract", "mark")
_SHARES = (0.07, 0.58, 0.23, 0.12)
_TYPICAL_S = np.array([7.0, 1.5, 16.0, 20.0])
_START_MS = 1_700_000_000_000


def search_log(events: int, per_session: int, span_s: float, seed: int = 0) -> pl.DataFrame:
    """Sessions of `per_session` events that start within `span_s` seconds, sorted by time."""
    random = np.random.default_rng(seed)
    shape = (events // per_session, per_session)
    actions = random.choice(len(ACTIONS), shape, p=_SHARES)
    gaps = _TYPICAL_S[actions] * random.lognormal(0, 0.9, shape)
    seconds = random.uniform(0, span_s, (shape[0], 1)) + gaps.cumsum(axis=1) - gaps
    session = pl.Series(np.arange(shape[0]).repeat(per_session))
    return (
        pl.DataFrame(
            {
                "session_id": "session-" + session.cast(pl.String),
                "timestamp": (_START_MS + 1000 * seconds.ravel()).astype("datetime64[ms]"),
                "action": pl.Series(ACTIONS).gather(actions.ravel()),
                "user": "user-" + (session // 3).cast(pl.String),
            }
        )
        .sort("timestamp", maintain_order=True)
        .with_columns(pl.col("timestamp").dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ"))
    )


def write_search_log(folder: Path, events: int, per_session: int, span_s: float) -> Path:
    path = folder / "search.jsonl"
    search_log(events, per_session, span_s).write_ndjson(path)
    return path
