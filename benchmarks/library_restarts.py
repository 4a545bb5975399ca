"""The thesis' search: 1,000 restarts of 10 iterations for each of 3 to 15 states and each class.

The data is the largest training fold of PHEME, with the stances that the bundled model gives.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.harness import COMMAND, DATA, Row, main, run_process
from stream_hmm import hmm

POSTS = DATA / "rumours" / "pheme5.jsonl.gz"
RESTARTS, ITERATIONS, STATES = 1000, 10, range(3, 16)
STANCES = {"stance": hmm.Spaces(["support", "deny", "query", "comment"])}


def largest_fold(scratch: Path) -> pl.DataFrame:
    """A row for each thread, with its class and its stances."""
    scores = scratch / "scores.jsonl"
    run_process([COMMAND, "replay", "rumours", POSTS, "--emit", "all", "--out", scores])
    text = dict.fromkeys(["thread_id", "stance", "type"], pl.String)
    posts = pl.read_ndjson(scores, schema=text).filter(type="rumour.score")
    labels = {"thread_id": pl.String, "event": pl.String, "is_rumour": pl.Boolean}
    threads = posts.group_by("thread_id").agg("stance").sort("thread_id")
    threads = threads.join(pl.read_ndjson(POSTS, schema=labels).unique(), on="thread_id")
    sizes = threads.group_by("event").agg(posts=pl.col("stance").list.len().sum())
    return threads.filter(pl.col("event") != sizes.sort("posts")["event"][0])


def run(scratch: Path) -> Iterator[Row]:
    if not POSTS.exists():
        return
    fold, start = largest_fold(scratch), time.perf_counter()
    for threads in fold.partition_by("is_rumour"):
        lengths = threads["stance"].list.len().to_numpy()
        stances = [stance for thread in threads["stance"].to_list() for stance in thread]
        for n_states in STATES:
            options = {"restarts": RESTARTS, "iterations": ITERATIONS, "tolerance": 0, "jobs": -1}
            hmm.fit(hmm.template(n_states, STANCES), stances, lengths, **options)
    posts = fold["stance"].list.len().sum()
    path = f"{RESTARTS:,} restarts for each of 3 to 15 states and two classes, {posts:,} posts"
    yield Row(path, (time.perf_counter() - start) / 60, "min")


if __name__ == "__main__":
    main(run)
