"""Invented events in time order, and what a replay makes of them."""

import random
from datetime import UTC, datetime, timedelta
from itertools import count, islice

from stream_hmm.config.loading import load_config
from stream_hmm.config.monitors import monitor_factory

_START = datetime(2024, 1, 1, tzinfo=UTC)
_ACTIONS = ["query", *["snippet"] * 6, "abstract", "abstract", "mark"]
_TEXTS = [
    "BREAKING: unconfirmed reports say that the bridge has collapsed",
    "is this true? what is the source?",
    "that is fake, the council has denied it",
    "thinking of everyone there tonight",
]


def _visits(seed, live, step_s):
    """Keys come and go, and a few return after they have expired."""
    chance, fresh = random.Random(seed), count()
    keys = list(islice(fresh, live))
    for number in count():
        slot = chance.randrange(live)
        time = _START + timedelta(seconds=number * step_s)
        yield chance, number, keys[slot], time.isoformat()
        if chance.random() < 0.05:
            newest = next(fresh)
            keys[slot] = newest if chance.random() < 0.9 else chance.randrange(newest)


def search_events(seed=0, live=40, step_s=2):
    for chance, _, key, time in _visits(seed, live, step_s):
        yield {"session_id": f"s{key}", "timestamp": time, "action": chance.choice(_ACTIONS)}


def posts(seed=0, live=40, step_s=600):
    for chance, number, key, time in _visits(seed, live, step_s):
        text = chance.choice(_TEXTS)
        yield {"thread_id": f"t{key}", "id": f"p{number}", "created_at": time, "text": text}


def take(events, how_many):
    return list(islice(events, how_many))


def replayed(rig, events, **overrides):
    monitor = monitor_factory(load_config(rig.file, **overrides))()
    return [output for part in (monitor.process_many(events), *monitor.finish()) for output in part]
