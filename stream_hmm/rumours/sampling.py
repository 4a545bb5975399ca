"""Threads drawn from a model's detector. They have stances and times, but no text."""

import numpy as np
import polars as pl

from stream_hmm import hmm
from stream_hmm.arrays import Ints
from stream_hmm.rumours.model import RumourModel
from stream_hmm.rumours.posts import STANCES

_START_US = 946_684_800_000_000  # The year 2000.
_MEAN_POSTS = 15
_THREAD_GAP_S = 30.0
_UNTIMED_GAP_S = 60.0
_LONGEST_S = 86_400.0


def sample(model: RumourModel, count: int, seed: int) -> pl.DataFrame:
    """The posts of `count` threads in time order, labelled with the class that drew them."""
    rng, pair = np.random.default_rng(seed), model.detector.filter
    rumours = rng.random(count) < model.detector.base_rate
    opened = rng.exponential(_THREAD_GAP_S, count).cumsum()
    posts = pl.concat(
        _draw(side, np.flatnonzero(rumours == label), rng).with_columns(is_rumour=label)
        for side, label in ((pair.positive, True), (pair.negative, False))
    )
    n, seconds = pl.int_range(pl.len()).over("thread"), pl.col("seconds")
    posts = posts.with_columns(n=n, seconds=seconds * (n > 0))
    ages = seconds.cum_sum() if pair.time == "since_previous" else seconds.cum_max()
    thread, reply = pl.col("thread").cast(pl.String), pl.col("n") > 0
    elapsed = pl.lit(pl.Series(opened)).gather("thread") + ages.over("thread")
    return posts.select(
        thread_id=thread,
        id=pl.when(reply).then(pl.concat_str(thread, "n", separator="-")).otherwise(thread),
        created_at=_START_US + elapsed.cast(pl.Int64) * 1_000_000,
        stance=pl.col("stance"),
        parent_id=pl.when(reply).then(thread),
        is_rumour=pl.col("is_rumour"),
    ).sort("created_at", maintain_order=True)


def _draw(model: hmm.HMM, threads: Ints, rng: np.random.Generator) -> pl.DataFrame:
    lengths = rng.geometric(1 / _MEAN_POSTS, len(threads))
    drawn = hmm.sample(model, lengths, rng).observations["stance"]
    timed = bool(model.channels["stance"].densities)
    stances, seconds = drawn if timed else (drawn, rng.exponential(_UNTIMED_GAP_S, len(drawn)))
    return pl.DataFrame(
        {
            "thread": np.repeat(threads, lengths),
            "stance": pl.Series(STANCES).gather(stances),
            "seconds": np.minimum(seconds.ravel(), _LONGEST_S),
        }
    )
