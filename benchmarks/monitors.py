"""The monitors' whole job through the Python API, from dictionaries to dictionaries.

The peer only scores the key's symbols again, with one 8-state model, after each event.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import SAMPLES, Row, best_seconds, main
from benchmarks.library_models import in_hmmlearn, random_model
from stream_hmm import RumourMonitor, SearchMonitor

EVENTS = 5000
Event = dict[str, Any]


def repeated(sample: str, ids: tuple[str, ...]) -> list[Event]:
    """The demo's sample, again and again under new ids."""
    events = [json.loads(line) for line in (SAMPLES / sample).read_text().splitlines()]
    return [
        event | {name: f"{event[name]}-{copy}" for name in ids if event.get(name)}
        for event in events
        for copy in range(EVENTS // len(events))
    ]


def compare(monitor_type: Any, events: list[Event], key: str) -> Iterator[Row]:
    peer = in_hmmlearn(random_model("discrete", 8))

    def score_again() -> None:
        histories = defaultdict(list)
        for position, event in enumerate(events):
            histories[event[key]].append([position % 4])
            peer.score(np.array(histories[event[key]]))

    ways = {
        "process_one": lambda: list(map(monitor_type().process_one, events)),
        "process_many": lambda: list(monitor_type().process_many(events)),
    }
    each = 1e6 / len(events)
    peer_time = each * best_seconds(score_again)
    for name, way in ways.items():
        path = f"{monitor_type.__name__}.{name}, an event"
        yield Row(path, each * best_seconds(way), "µs", "hmmlearn", peer_time)


def run(scratch: Path) -> Iterator[Row]:
    posts = repeated("posts.jsonl", ("thread_id", "id", "parent_id"))
    yield from compare(RumourMonitor, posts, "thread_id")
    yield from compare(SearchMonitor, repeated("search.jsonl", ("session_id",)), "session_id")


if __name__ == "__main__":
    main(run)
