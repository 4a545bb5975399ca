"""A simulated lab study of collaborative search, for want of a public log of a real one.

The emissions are Tables 2 and 4 of Yue, Han and He (2014), scaled to sum to 1. The paper's
transitions are not used: these are made up, as are the pages, the times and the ratings.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from stream_hmm.hmm import HMM, Channel, sample
from stream_hmm.studies.simulation import SIMULATED

ACTIONS = {
    "Q": ("search", "query"),
    "V": ("select", "result"),
    "S": ("capture", "result"),
    "Wm": ("scan", "workspace"),
    "Ws": ("select", "saved item"),
    "Wp": ("select", "saved item"),
    "T": ("scan", "topic"),
    "Cs": ("communicate", "message"),
    "Cp": ("communicate", "message"),
}
_ALONE = {
    "HQ": ({"Q": 0.99}, [0.15, 0.75, 0.00, 0.10]),
    "HV": ({"V": 0.91}, [0.25, 0.25, 0.45, 0.05]),
    "HS": ({"S": 0.96}, [0.25, 0.50, 0.05, 0.20]),
    "HD": ({"Ws": 0.57, "T": 0.42}, [0.55, 0.10, 0.00, 0.35]),
}
_TOGETHER = {
    "HQ": ({"Q": 0.82, "Cs": 0.13}, [0.10, 0.70, 0.00, 0.10, 0.03, 0.07]),
    "HV": ({"V": 0.87, "Cp": 0.10}, [0.20, 0.20, 0.45, 0.05, 0.02, 0.08]),
    "HS": ({"S": 0.88}, [0.25, 0.45, 0.02, 0.15, 0.05, 0.08]),
    "HD": ({"Wm": 0.36, "T": 0.36, "Cs": 0.21}, [0.45, 0.05, 0.00, 0.20, 0.20, 0.10]),
    "HW": ({"Ws": 0.37, "Wp": 0.44, "Cp": 0.12}, [0.15, 0.05, 0.00, 0.25, 0.40, 0.15]),
    "HC": ({"Cs": 0.44, "Cp": 0.47}, [0.20, 0.10, 0.00, 0.10, 0.05, 0.55]),
}
_HQ, _HV, _HS, _HD, _HW, _HC = range(6)
_PLANTED = 0.2  # What the second task moves from HV → HS to HV → HC, in teams only.
_STEPS = 150  # Of each member, in a session.
_PAGES = 300
_START = datetime(2000, 1, 1, tzinfo=UTC)


class _Step(NamedTuple):
    member: int
    state: int
    symbol: str


def _model(states: dict[str, tuple[dict[str, float], list[float]]], planted: float) -> HMM:
    weights = np.array(
        [[emits.get(symbol, 0) for symbol in ACTIONS] for emits, _ in states.values()]
    )
    transition = np.array([row for _, row in states.values()])
    transition[_HV, [_HS, -1]] += [-planted, planted]
    channel = Channel(symbols=tuple(ACTIONS), weights=weights / weights.sum(axis=1, keepdims=True))
    return HMM(
        states=tuple(states),
        start=transition[_HD],
        transition=transition,
        channels={"action": channel},
    )


def _draw(model: HMM, length: int, rng: np.random.Generator) -> list[_Step]:
    drawn, symbols = sample(model, length, rng), tuple(ACTIONS)
    pairs = zip(drawn.states.tolist(), drawn.observations["action"].tolist(), strict=True)
    return [_Step(0, state, symbols[code]) for state, code in pairs]


def _pair(model: HMM, rng: np.random.Generator) -> list[_Step]:
    """Two members' steps, where each message is one member's Cs and the other's Cp.

    Both run on to their next message, and try again unless one sends and the other receives.
    """
    stretches: dict[int, list[list[_Step]]] = defaultdict(list)

    def stretch_after(state: int) -> list[_Step]:
        while not stretches[state]:
            steps = _draw(model, 4 * _STEPS, rng)
            messages = [at for at, step in enumerate(steps) if step.symbol in ("Cs", "Cp")]
            for before, last in pairwise(messages):
                stretches[steps[before].state].append(steps[before + 1 : last + 1])
        return stretches[state].pop()

    log: list[_Step] = []
    states = [_HD, _HD]
    while len(log) < 2 * _STEPS:
        both = [[s._replace(member=m) for s in stretch_after(states[m])] for m in range(2)]
        if both[0][-1].symbol != both[1][-1].symbol:
            states = [steps[-1].state for steps in both]
            log += [*both[0][:-1], *both[1][:-1], both[0][-1], both[1][-1]]
    return log


def _rating(states: list[int], rng: np.random.Generator) -> float:
    """From 1 to 7, and higher for a member who often goes on from HD to HQ."""
    moves = [after == _HQ for before, after in pairwise(states) if before == _HD]
    return float(np.clip(np.rint(rng.normal(8 * np.mean(moves) if moves else 4, 0.4)), 1, 7))


def _events(steps: list[_Step], team: str, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    """The team's one log, which holds a message once and does not say whose an item is."""
    ratings = [_rating([s.state for s in steps if s.member == m], rng) for m in range(2)]
    viewed, saved = [0, 0], (set[int](), set[int]())
    for member, _, symbol in steps:
        if symbol == "V":
            viewed[member] = int(_PAGES * rng.random() ** 2)
        if symbol == "S":
            saved[member].add(viewed[member])
        own, others = saved[member], saved[1 - member] - saved[member]
        items = {"V": [viewed[member]], "S": [viewed[member]], "Ws": own, "Wp": others}.get(symbol)
        if symbol != "Cp" and (items is None or items):
            yield {
                "user": f"{team}-{'ab'[member]}",
                "method": ACTIONS[symbol][0],
                "object": ACTIONS[symbol][1],
                "item": items and f"page-{sorted(items)[rng.integers(len(items))]}",
                "satisfaction": ratings[member],
            }


def simulate_teams(teams: int, seed: int, *, planted: bool = True) -> pl.DataFrame:
    """The logs of `teams` pairs and as many lone searchers, each on two tasks."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(2 * teams):
        team, together = f"{SIMULATED}{number + 1}", number < teams
        for day, task in enumerate(("T1", "T2")):
            if together:
                steps = _pair(_model(_TOGETHER, _PLANTED * planted * day), rng)
            else:
                steps = _draw(_model(_ALONE, 0), _STEPS, rng)
            time = _START + timedelta(days=day)
            session = {"team": team, "condition": "COL" if together else "IND", "task": task}
            for event in _events(steps, team, rng):
                time += timedelta(seconds=1 + int(rng.exponential(5)))
                rows.append({"session_id": f"{team}-{task}", "timestamp": time} | session | event)
    return pl.from_dicts(rows, infer_schema_length=None).sort("timestamp", maintain_order=True)
