"""Sessions drawn from a model."""

import numpy as np
import polars as pl

from stream_hmm.arrays import Floats, Ints
from stream_hmm.search.chain import Chain
from stream_hmm.search.model import SearchModel

_FIRST_SESSION_US = 1_735_722_000_000_000  # 2025-01-01, 09:00 UTC.
_BETWEEN_SESSIONS_S = 20
_MOST_ACTIONS = 5_000
_ACTIONS_WITHOUT_AN_END = 150  # Near the mean length of the thesis' sessions.


def sample(model: SearchModel, count: int, seed: int = 0) -> pl.DataFrame:
    """The events of `count` overlapping sessions by time, each with its true `phase`.

    They follow the HMM alone, so no searcher has a pace of their own.
    """
    chain, random = Chain.of(model), np.random.default_rng(seed)
    longest = _MOST_ACTIONS if None in model.state_phases else _ACTIONS_WITHOUT_AN_END
    session, state = _walk(chain, count, longest, random)
    seconds = np.zeros(len(state))
    for index, duration in enumerate(chain.durations):
        seconds[state == index] = duration.free.sample(random, int((state == index).sum()))
    starts = random.exponential(_BETWEEN_SESSIONS_S, count).cumsum()
    milliseconds = pl.DataFrame(
        {"session": session, "lasted": _ms(seconds.clip(0, model.max_gap_s))}
    )
    age = (pl.col("lasted").cum_sum() - pl.col("lasted")).over("session")
    return milliseconds.select(
        session_id=pl.format("session-{}", pl.col("session") + 1),
        timestamp=_FIRST_SESSION_US + 1000 * (age + pl.Series(_ms(starts)[session])),
        action=pl.Series(model.actions).gather(chain.action[state]),
        phase=pl.Series(model.phases).gather(chain.phase[state]),
    ).sort("timestamp", maintain_order=True)


def _ms(seconds: Floats) -> Ints:
    return np.rint(1000 * seconds).astype(np.int64)


def _walk(chain: Chain, count: int, longest: int, random: np.random.Generator) -> tuple[Ints, Ints]:
    """Each step's session and state. All sessions step together until each has ended."""
    cumulative = np.vstack([chain.transition, chain.start]).cumsum(axis=1)
    ended = len(chain.start)
    session, state = np.arange(count), np.full(count, ended)
    steps: list[list[Ints]] = []
    while len(session) and len(steps) < longest:
        state = (random.random((len(state), 1)) >= cumulative[state]).sum(axis=1)
        session, state = session[state < ended], state[state < ended]
        steps.append([session, state])
    sessions, states = np.hstack(steps)
    return sessions, states
