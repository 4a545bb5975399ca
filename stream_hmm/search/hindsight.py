"""The four ways in which section 4.8 of the thesis times a stretch of reading that ends in a mark.

They are told the stretch's actions, so none of them could run live.
"""

import numpy as np
import polars as pl

from stream_hmm.arrays import Floats, Ints
from stream_hmm.hmm import MISSING, smooth, viterbi
from stream_hmm.search.chain import UNSEEN, Chain
from stream_hmm.search.model import SearchModel
from stream_hmm.search.sessions import Sessions
from stream_hmm.search.state import MARK_CODE, QUERY_CODE


def thesis_methods(model: SearchModel, sessions: Sessions) -> dict[str, Floats]:
    """Each method's seconds, at the first row of each stretch; NaN elsewhere."""
    first, stretch = _stretches(sessions)
    inside = stretch >= 0

    def summed(by_phase: Floats) -> Floats:
        return np.array([np.bincount(stretch[inside], row[inside], len(first)) for row in by_phase])

    seconds = summed(_mean_durations(model, sessions))
    votes, probabilities = map(summed, _phases_from_actions(model, sessions))
    methods = {
        "binary phase decision": seconds[votes.argmax(axis=0), np.arange(len(first))],
        f"{model.phases[0]} phase only": seconds[0],
        f"{model.phases[-1]} phase only": seconds[-1],
        "continuous phase decision": (seconds * probabilities / probabilities.sum(axis=0)).sum(0),
    }
    table = np.full((len(methods), len(sessions)), np.nan)
    table[:, first] = list(methods.values())
    return dict(zip(methods, table, strict=True))


def _stretches(sessions: Sessions) -> tuple[Ints, Ints]:
    """The first row of each run with no query that leads to a mark, and each row's run or -1."""
    action = pl.col("action")
    reading = ~action.is_in([QUERY_CODE, MARK_CODE])
    leads_to_mark = pl.when(~reading).then(action == MARK_CODE).backward_fill().over("session")
    inside = (reading & leads_to_mark).fill_null(False)
    rows = sessions.rows.select(inside=inside, opens=inside & ~inside.shift(fill_value=False))
    opens = rows["opens"].to_numpy()
    return np.flatnonzero(opens), np.where(rows["inside"], opens.cumsum() - 1, -1)


def _mean_durations(model: SearchModel, sessions: Sessions) -> Floats:
    """The mean duration of each row's action in each phase, (phases, rows)."""
    chain = Chain.of(model)
    seconds, visits = np.zeros((2, len(model.phases), len(model.actions) + 1))
    np.add.at(seconds, (chain.phase, chain.action), chain.visits * chain.mean_durations)
    np.add.at(visits, (chain.phase, chain.action), chain.visits)
    return np.asarray(seconds / visits.clip(UNSEEN))[:, sessions.codes(model.actions)]


def _phases_from_actions(model: SearchModel, sessions: Sessions) -> tuple[Floats, Floats]:
    """Each row's phase on the Viterbi path, as a vote, and its smoothed probability."""
    symbols = sessions.codes(model.channel.symbols)
    symbols[symbols == len(model.channel.symbols)] = MISSING
    actions = (symbols, np.full(len(symbols), np.nan)) if model.channel.densities else symbols
    member = np.array(
        [[own == phase for own in model.state_phases] for phase in model.phases], float
    )
    path = viterbi(model.hmm, actions, sessions.lengths).path
    return member[:, path], member @ smooth(model.hmm, actions, sessions.lengths).T
