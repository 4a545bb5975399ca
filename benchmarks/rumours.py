"""Rumour replay from raw text, as whole processes, on PHEME's posts repeated under new ids."""

import sys
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.harness import COMMAND, PHEME, SAMPLES, Row, main, process_seconds, run_process

PEER = Path(__file__).with_name("peers") / "rumour_loop.py"
SAMPLE = SAMPLES / "posts.jsonl"
WIRE = ("thread_id", "id", "parent_id", "created_at", "text", "user")
SHAPES = {
    "a million posts": (1_000_000, ()),
    "a million posts, a score for each": (1_000_000, ("--emit", "all")),
    "100,000 posts": (100_000, ()),
}


def write_posts(folder: Path, source: Path, count: int) -> Path:
    posts = pl.read_ndjson(source, infer_schema_length=None).select(WIRE)
    copies = pl.DataFrame({"copy": range(-(-count // len(posts)))}).cast(pl.String)
    renamed = pl.col("thread_id", "id", "parent_id") + "-" + pl.col("copy")
    repeated = posts.join(copies, how="cross", maintain_order="left").with_columns(renamed)
    repeated.drop("copy").head(count).write_ndjson(folder / "posts.jsonl")
    return folder / "posts.jsonl"


def run(scratch: Path) -> Iterator[Row]:
    source, name = (PHEME, "PHEME") if PHEME.exists() else (SAMPLE, "the demo's")
    out = scratch / "out.jsonl"
    run_process([COMMAND, "replay", "rumours", SAMPLE, "--out", out])  # Fills Numba's cache.
    peers: dict[int, float] = {}
    for shape, (count, options) in SHAPES.items():
        posts = write_posts(scratch, source, count)
        replay = [COMMAND, "replay", "rumours", posts, "--out", out, *options]
        ours = process_seconds(replay)
        if count not in peers:
            peers[count] = process_seconds([sys.executable, PEER, posts, out])
        row = f"rumour replay, {shape} ({name} text)"
        yield Row(row, ours, "s", "scikit-learn and NumPy loop", peers[count])


if __name__ == "__main__":
    main(run)
