"""Simulated search logs, drawn without any of the package's code."""

import numpy as np
import polars as pl

ACTIONS = ("query", "snippet", "abstract", "mark")
SLOW = [[0.1, 0.9, 0, 0], [0.1, 0.8, 0.1, 0], [0.15, 0.45, 0, 0.4], [0.45, 0.55, 0, 0]]
QUICK = [[0.1, 0.9, 0, 0], [0.1, 0.55, 0.35, 0], [0.1, 0.2, 0.1, 0.6], [0.6, 0.4, 0, 0]]
TYPICAL_S = [[7.5, 2.5, 30, 2], [2.5, 1.5, 15, 2]]


def lognormal(random):
    return random.lognormal(0, 0.6)


def exponential(random):
    return random.exponential()


def phased_log(sessions, seed=0, *, change=0.25, end=0.012, noise=lognormal, pace=0.0):
    """Sessions that start slow and turn quick, with the chance `change`, after each mark.

    Each searcher's durations are scaled by a factor whose logarithm has the spread `pace`.
    """
    random, rows = np.random.default_rng(seed), []
    moves = np.cumsum([SLOW, QUICK], axis=2)
    for session in range(sessions):
        time, phase, action, scale = 40.0 * session, 0, 0, random.lognormal(0, pace)
        while True:
            rows.append((f"s{session}", time, ACTIONS[action], ("searching", "finding")[phase]))
            if random.random() < end:
                break
            time += scale * TYPICAL_S[phase][action] * noise(random)
            phase = max(phase, int(action == 3 and random.random() < change))
            action = int(moves[phase, action].searchsorted(random.random()))
    return _frame(rows)


def click_log(sessions, seed=0):
    """A query and a few clicks, with no marks and no users, on a clock of whole seconds."""
    random, rows = np.random.default_rng(seed), []
    for session in range(sessions):
        time, action, lucky = 3.0 * session, "query", random.random() < 0.5
        for _ in range(random.geometric(0.28)):
            rows.append((f"s{session}", int(time), action, None))
            reads = action == "click" and random.random() < (0.6 if lucky else 0.2)
            time += random.lognormal(4.2, 0.7) if reads else random.lognormal(1.5, 1.1)
            action = "click" if random.random() < (0.8 if lucky else 0.5) else "query"
    return _frame(rows)


def _frame(rows):
    events = pl.DataFrame(rows, ["session_id", "timestamp", "action", "phase"], orient="row")
    microseconds = (pl.col("timestamp") * 1000).cast(pl.Int64) * 1000 + 1_700_000_000_000_000
    return events.with_columns(timestamp=microseconds).sort("timestamp", maintain_order=True)


def wire(events):
    """A frame of events in the wire format."""
    return events.with_columns(pl.col("timestamp").cast(pl.Datetime("us"))).to_dicts()


def with_waits(events):
    """Add `wait_s`, the time to the session's next mark, by a plain loop."""
    next_mark, waits = {}, []
    for session, time, action in reversed(events["session_id", "timestamp", "action"].rows()):
        waits.append((next_mark[session] - time) / 1e6 if session in next_mark else None)
        if action == "mark":
            next_mark[session] = time
    return events.with_columns(wait_s=pl.Series(waits[::-1], dtype=pl.Float64))


def session(script, name="s", **fields):
    """Wire events from words such as "query:5", an action and the seconds until the next."""
    events, time = [], 1_700_000_000.0
    for word in script.split():
        action, _, seconds = word.partition(":")
        events.append({"session_id": name, "timestamp": time, "action": action, **fields})
        time += float(seconds or 1)
    return events


def said(monitor, events, kind="estimate"):
    """The outputs of one kind for a whole log."""
    outputs = [*monitor.process_many(events), *(o for some in monitor.finish() for o in some)]
    return [output for output in outputs if output["type"] == f"search.{kind}"]
