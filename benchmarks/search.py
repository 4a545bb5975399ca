"""Search replay, from a simulated log to an estimate for every event, as whole processes."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import COMMAND, Row, Usage, main, process_seconds, run_process
from benchmarks.search_log import write_search_log

PEER = Path(__file__).with_name("peers") / "search_loop.py"
DAY_S = 86_400
SHAPES = {
    "2 million events, sessions of 50": (2_000_000, 50, DAY_S),
    "2 million events, sessions of 4": (2_000_000, 4, DAY_S),
    "2 million events, 20 long sessions": (2_000_000, 100_000, DAY_S),
    "100,000 events": (100_000, 50, DAY_S),
}


def replay(log: Path) -> Usage:
    return run_process([COMMAND, "replay", "search", log, "--out", log.with_name("out.jsonl")])


def run(scratch: Path) -> Iterator[Row]:
    replay(write_search_log(scratch, 1000, 50, DAY_S))  # Fills Numba's cache.
    for name, shape in SHAPES.items():
        log = write_search_log(scratch, *shape)
        ours = process_seconds([COMMAND, "replay", "search", log, "--out", scratch / "out.jsonl"])
        peer = process_seconds([sys.executable, PEER, log, scratch / "peer.jsonl"])
        yield Row(f"search replay, {name}", ours, "s", "plain loop", peer)

    live = replay(write_search_log(scratch, 2_000_000, 2, 600))
    yield Row("search replay, a million live sessions: peak memory", live.peak_gb, "GB")
    large = replay(write_search_log(scratch, 10_000_000, 50, 5 * DAY_S))
    yield Row("search replay, 10 million events", large.seconds)
    yield Row("search replay, 10 million events: peak memory", large.peak_gb, "GB")


if __name__ == "__main__":
    main(run)
