"""The loop that a user would write: `json.loads`, an 8-state forward step, a dot product, JSON."""

import json
import math
import sys

import numpy as np

STATES = 8
ACTIONS = ("query", "snippet", "abstract", "mark")
random = np.random.default_rng(0)
START = random.dirichlet(np.ones(STATES))
TRANSITION = random.dirichlet(np.ones(STATES), STATES)
EMISSION = dict(zip(ACTIONS, random.dirichlet(np.ones(4), STATES).T.copy(), strict=True))
EXPECTED_S = random.uniform(5, 120, STATES)


def replay(source: str, target: str) -> None:
    sessions = {}
    with open(source) as lines, open(target, "w") as out:  # noqa: PTH123
        for line in lines:
            event = json.loads(line)
            key = event["session_id"]
            belief, log_likelihood, n = sessions.get(key, (START, 0.0, 0))
            belief = (belief @ TRANSITION) * EMISSION[event["action"]]
            total = belief.sum()
            belief /= total
            log_likelihood += math.log(total)
            sessions[key] = belief, log_likelihood, n + 1
            estimate = {
                "type": "search.estimate",
                "session_id": key,
                "time": event["timestamp"],
                "n": n + 1,
                "log_likelihood": log_likelihood,
                "eta_s": float(belief @ EXPECTED_S),
            }
            out.write(json.dumps(estimate) + "\n")


if __name__ == "__main__":
    replay(*sys.argv[1:])
