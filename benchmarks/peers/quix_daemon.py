"""Quix Streams, exactly once: an 8-state forward step and a dot product, in its state store.

Arguments: broker, name, input topic, output topic, state folder, commit interval, events to read.
"""

import math
import sys

import numpy as np
from quixstreams import Application, State
from search_loop import EMISSION, EXPECTED_S, START, TRANSITION

FRESH = (START.tolist(), 0.0, 0)


def estimate(event: dict, state: State) -> dict:
    saved, log_likelihood, n = state.get("filter", FRESH)
    belief = (np.array(saved) @ TRANSITION) * EMISSION[event["action"]]
    total = belief.sum()
    belief /= total
    log_likelihood += math.log(total)
    state.set("filter", (belief.tolist(), log_likelihood, n + 1))
    return {
        "type": "search.estimate",
        "session_id": event["session_id"],
        "time": event["timestamp"],
        "n": n + 1,
        "log_likelihood": log_likelihood,
        "eta_s": float(belief @ EXPECTED_S),
    }


def run(
    broker: str, name: str, source: str, sink: str, folder: str, every: str, count: str
) -> None:
    app = Application(
        broker_address=broker,
        consumer_group=name,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=float(every),
        state_dir=folder,
        loglevel="WARNING",
    )
    app.dataframe(app.topic(source)).apply(estimate, stateful=True).to_topic(app.topic(sink))
    app.run(count=int(count), collect=False)


if __name__ == "__main__":
    run(*sys.argv[1:])
