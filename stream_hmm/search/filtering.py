"""The compiled pass that takes each session one action further."""

import math
from typing import NamedTuple

import numpy as np

from stream_hmm.arrays import Floats, Ints, Records
from stream_hmm.compiled import inlined, loop, step
from stream_hmm.hmm.emissions import add_value
from stream_hmm.hmm.rows import add_into, clear, copy_into
from stream_hmm.hmm.steps import absorb, absorb_scaled, predict_into, viterbi_into
from stream_hmm.search.chain import UNSEEN
from stream_hmm.search.forecast import adapt, foresee, write_estimates, write_guidance
from stream_hmm.search.model import SearchModel
from stream_hmm.search.news import announce_phase, notice_struggle, weigh_phases
from stream_hmm.search.observed import Observed
from stream_hmm.search.pace import count_action, note_duration, read_signals
from stream_hmm.search.state import (
    HIGH,
    LAST_ACTION,
    LAST_AGE_S,
    LASTING,
    LOG_LIKELIHOOD,
    MARK_CODE,
    MEAN,
    NEWS,
    OUTCOMES,
    P_PHASE,
    PATHS,
    QUERY_SAVES,
    SEEN,
    SIGNALS,
    SURPRISE,
    TOTAL,
    UNTIMED,
    WAIT_HIGH_S,
)
from stream_hmm.search.tables import Dynamics, Tables, tables_of
from stream_hmm.stream.keys import Layout

_LONGEST_STATED_S = 1e12


class Results(NamedTuple):
    numbers: Floats
    """(`P_PHASE` + phases, actions observed)."""
    news: Records
    signals: Floats
    """(actions observed, signals), if they are to be kept."""
    outlooks: Floats
    """(actions observed, outcomes), likewise: the HMM's own, before the action's duration."""


class _Room(NamedTuple):
    """Scratch space."""

    ones: Floats
    origins: Ints
    states: Floats
    signals: Floats
    outlook: Floats
    logs: Floats
    shifts: Floats
    out: Floats


class SessionFilter:
    """The kernel for one model."""

    def __init__(self, model: SearchModel, struggling_factor: float = math.inf) -> None:
        self.tables = tables_of(model)
        k = self.tables.dynamics.phase.shape[1]
        self.layout = Layout(LASTING, PATHS + 3 * k)
        self._struggling_factor = struggling_factor
        sizes = (k, len(SIGNALS), *[len(OUTCOMES)] * 3, P_PHASE + len(model.phases))
        self._room = _Room(np.ones(k), np.empty(k, np.int64), *map(np.empty, sizes))

    def advance(
        self, observed: Observed, filters: Floats, lasting: Records, *, keep_signals: bool = False
    ) -> Results:
        """Filter the actions in order, and update their sessions' state."""
        rows = len(observed.slot)
        results = Results(
            np.empty((len(self._room.out), rows)),
            np.empty(rows, NEWS),
            np.empty((rows * keep_signals, len(SIGNALS))),
            np.empty((rows * keep_signals, len(OUTCOMES))),
        )
        _advance(
            observed, filters, lasting, self.tables, self._struggling_factor, results, self._room
        )
        return results


@loop
def _advance(
    observed: Observed,
    filters: Floats,
    lasting: Records,
    tables: Tables,
    struggling_factor: float,
    results: Results,
    room: _Room,
) -> None:
    out = room.out
    for i in range(len(observed.slot)):
        row, session = filters[observed.slot[i]], lasting[observed.slot[i]]
        action, age_s, news = observed.action[i], observed.age_s[i], results.news[i]
        evidence = _observe(row, session, action, age_s, observed.duration_s[i], tables, room)
        row[LOG_LIKELIHOOD] += evidence
        out[TOTAL], out[SURPRISE] = row[LOG_LIKELIHOOD], -evidence
        if action == MARK_CODE or row[SEEN] == 1:
            row[WAIT_HIGH_S] = max(age_s - session["last_mark_s"], 0.0) + out[HIGH]

        belief = _paths(row, len(room.states))[0]
        news["phase"] = weigh_phases(out, belief, tables.dynamics.phase[int(row[LAST_ACTION])])
        news["marks"] = session["marks"]
        if not observed.derived[i]:
            announce_phase(news, row)
            notice_struggle(news, row, session, age_s, struggling_factor)
        for at in range(len(out)):
            scale = 1e3 if at <= MEAN or at == QUERY_SAVES else 1e6
            results.numbers[at, i] = np.rint(out[at] * scale) / scale + 0.0  # Never -0.
        if i < len(results.signals):
            copy_into(results.signals[i], room.signals)
            copy_into(results.outlooks[i], room.outlook)


@inlined
def _observe(
    row: Floats,
    session: np.void,
    action: int,
    age_s: float,
    stated_s: float,
    tables: Tables,
    room: _Room,
) -> float:
    """Absorb the last action's duration, move, absorb the new action, and look ahead.

    An action that the model does not know is taken as very unlikely, and leaves the belief alone.
    """
    dynamics, forecasts, adaptation = tables
    known = action < len(dynamics.known) and dynamics.known[action]
    repeated = row[SEEN] > 0 and row[LAST_ACTION] == action
    evidence = 0.0 if known else math.log(UNSEEN)
    if row[UNTIMED]:
        evidence += _take_duration(row, age_s - row[LAST_AGE_S], tables, room)
    if known or not row[SEEN]:
        evidence += _move(row, action if known else dynamics.likeliest_start, age_s, dynamics, room)
    row[UNTIMED], row[LAST_AGE_S] = known, age_s
    count_action(row, session, action, age_s, adaptation.usual_log_wait_s)

    held, belief = int(row[LAST_ACTION]), _paths(row, len(room.states))[0]
    read_signals(room.signals, row, session, age_s, repeated)
    times, cdf, sums = forecasts
    foresee(room.outlook, belief, cdf[0, held], sums[0, held], times)
    adapt(room.shifts, room.outlook, room.signals, held, adaptation)
    if known and stated_s >= 0:
        evidence += _take_duration(row, stated_s, tables, room)
        foresee(room.logs, belief, cdf[1, held], sums[1, held], times)
        write_estimates(room.out, room.logs, room.shifts, min(stated_s, _LONGEST_STATED_S))
    else:
        write_estimates(room.out, room.outlook, room.shifts, np.nan)
    write_guidance(room.out, belief, sums[0, held], room.shifts)
    return evidence


@step
def _paths(row: Floats, k: int) -> tuple[Floats, Floats, Floats]:
    return row[PATHS : PATHS + k], row[PATHS + k : PATHS + 2 * k], row[PATHS + 2 * k :]


@inlined
def _take_duration(row: Floats, duration_s: float, tables: Tables, room: _Room) -> float:
    action, duration_s = int(row[LAST_ACTION]), min(max(duration_s, 0.0), tables.dynamics.max_gap_s)
    note_duration(row, action, duration_s, tables.adaptation.usual_log_s[action])
    return _absorb_duration(row, action, duration_s, tables.dynamics.densities, room.states)


@loop
def _absorb_duration(
    row: Floats, action: int, duration_s: float, densities: Floats, log_emission: Floats
) -> float:
    belief, scores, _ = _paths(row, len(log_emission))
    row[UNTIMED] = 0
    clear(log_emission)
    add_value(log_emission, densities, action, duration_s)
    add_into(scores, log_emission)
    return absorb(belief, log_emission)


@inlined
def _move(row: Floats, action: int, age_s: float, dynamics: Dynamics, room: _Room) -> float:
    """Take the belief and the best paths into the states of `action`."""
    belief, scores, entered_s = _paths(row, len(room.states))
    last, before = int(row[LAST_ACTION]), room.states
    if not row[SEEN]:
        last, belief[0], entered_s[0] = len(dynamics.known), 1, np.nan
    row[LAST_ACTION] = action
    copy_into(before, belief)
    predict_into(belief, before, dynamics.moves[last, action])
    copy_into(before, scores)
    viterbi_into(scores, before, dynamics.log_moves[last, action], room.origins)
    copy_into(before, entered_s)
    for k in range(len(before)):
        earlier = before[room.origins[k]]
        enters = math.isnan(earlier) and dynamics.phase[action, k] == dynamics.last_phase
        entered_s[k] = age_s if enters else earlier
    return absorb_scaled(belief, room.ones)
