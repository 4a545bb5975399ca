"""The compiled pass that takes each session one action further."""

import math
from typing import NamedTuple

import numpy as np

from stream_hmm.arrays import Floats, Ints, Records
from stream_hmm.compiled import compiled, inlined
from stream_hmm.hmm.emissions import add_value
from stream_hmm.hmm.steps import absorb, absorb_scaled, predict_into, viterbi_into
from stream_hmm.search.chain import UNSEEN
from stream_hmm.search.forecast import adapt, foresee, write_estimates, write_guidance
from stream_hmm.search.observed import Observed
from stream_hmm.search.pace import note_duration, note_wait, read_signals
from stream_hmm.search.state import (
    HIGH,
    LAST_ACTION,
    LAST_AGE_S,
    LASTING_ON,
    LOG_LIKELIHOOD,
    MARK_CODE,
    MEAN,
    NEWS,
    OUTCOMES,
    P_PHASE,
    PATHS,
    PHASE,
    QUERY_CODE,
    QUERY_SAVES,
    SEEN,
    SEEN_AT_MARK,
    SIGNALS,
    SURPRISE,
    TOTAL,
    WAIT_HIGH_S,
)
from stream_hmm.search.tables import Dynamics, Forecasts, Stretches

_LONGEST_STATED_S = 1e12


class Results(NamedTuple):
    numbers: Floats
    """(`P_PHASE` + phases, actions observed)."""
    news: Records
    signals: Floats
    """(actions observed, signals), if they are to be kept."""

    @classmethod
    def empty(cls, rows: int, phases: int, keep_signals: bool = False) -> "Results":
        signals = np.empty((rows if keep_signals else 0, len(SIGNALS)))
        return cls(np.empty((P_PHASE + phases, rows)), np.empty(rows, NEWS), signals)


class _Work(NamedTuple):
    """A copy of the session's row, views of its three vectors, and room to work in."""

    row: Floats
    belief: Floats
    scores: Floats
    entered_s: Floats
    scratch: Floats
    ones: Floats
    origins: Ints


@compiled
def advance(
    observed: Observed,
    filters: Floats,
    lasting: Records,
    dynamics: Dynamics,
    forecasts: Forecasts,
    stretches: Stretches,
    struggling_factor: float,
    results: Results,
) -> None:
    """Absorb the last action's duration, take the transition, then absorb the new action."""
    k, row = dynamics.phase.shape[1], np.empty(filters.shape[1])
    belief, scores, entered_s = row[PATHS : PATHS + k], row[PATHS + k : -k], row[-k:]
    work = _Work(row, belief, scores, entered_s, np.empty(k), np.ones(k), np.empty(k, np.int64))
    out = np.empty(len(results.numbers))
    logs, shifts = np.empty(len(OUTCOMES)), np.empty(len(OUTCOMES))
    signals, last_phase = np.empty(len(SIGNALS)), len(out) - P_PHASE - 1
    for i in range(len(observed.slot)):
        slot, action, age_s = observed.slot[i], observed.action[i], observed.age_s[i]
        session = lasting[slot]
        for column in range(len(row)):
            row[column] = filters[slot, column]
        known = action < len(dynamics.known) and dynamics.known[action]
        stated_s = min(observed.duration_s[i], _LONGEST_STATED_S) if known else np.nan
        repeated = row[SEEN] > 0 and row[LAST_ACTION] == action

        evidence = 0.0
        if row[LASTING_ON]:
            evidence += _absorb_duration(work, age_s - row[LAST_AGE_S], dynamics, stretches)
        if known or not row[SEEN]:
            entered = action if known else dynamics.likeliest_start
            evidence += _move(work, entered, age_s, last_phase, dynamics)
        if not known:
            evidence += math.log(UNSEEN)
        row[LASTING_ON], row[LAST_AGE_S] = known, age_s
        _count(row, session, action, age_s, stretches)

        held = int(row[LAST_ACTION])
        read_signals(signals, row, session, age_s, repeated)
        # The adaptation is always worked out from what was known before the action's duration.
        for ended in range(1 if math.isnan(stated_s) else 2):
            if ended:
                evidence += _absorb_duration(work, stated_s, dynamics, stretches)
            foresee(logs, belief, held, ended, forecasts)
            if not ended:
                adapt(shifts, logs, signals, held, stretches)
        write_estimates(out, logs, shifts, stated_s)
        write_guidance(out, belief, held, shifts, forecasts.sums)
        row[LOG_LIKELIHOOD] += evidence
        out[TOTAL], out[SURPRISE] = row[LOG_LIKELIHOOD], -evidence

        news = results.news[i]
        news["phase"] = _weigh_phases(out, belief, held, dynamics.phase)
        news["previous_phase"], news["waited_s"] = -1, 0
        if action == MARK_CODE or row[SEEN] == 1:
            row[WAIT_HIGH_S] = max(age_s - session["last_mark_s"], 0.0) + out[HIGH]
        if not observed.derived[i]:
            _announce_phase(news, row)
            _notice_struggle(news, row, session, age_s, struggling_factor)
        _write(results, i, out, signals)
        for column in range(len(row)):
            filters[slot, column] = row[column]


@inlined
def _absorb_duration(
    work: _Work, duration_s: float, dynamics: Dynamics, stretches: Stretches
) -> float:
    row, log_emission = work.row, work.scratch
    action, duration_s = int(row[LAST_ACTION]), min(max(duration_s, 0.0), dynamics.max_gap_s)
    row[LASTING_ON] = 0
    note_duration(row, action, duration_s, stretches.usual_log_s[action])
    for k in range(len(log_emission)):
        log_emission[k] = 0
    add_value(log_emission, dynamics.densities, action, duration_s)
    for k in range(len(log_emission)):
        work.scores[k] += log_emission[k]
    return absorb(work.belief, log_emission)


@inlined
def _move(work: _Work, action: int, age_s: float, last_phase: int, dynamics: Dynamics) -> float:
    """Take the belief and the best paths into the states of `action`."""
    row, belief, scores, entered_s, scratch, ones, origins = work
    last = int(row[LAST_ACTION])
    if not row[SEEN]:
        last, belief[0], entered_s[0] = len(dynamics.known), 1, np.nan
    row[LAST_ACTION] = action
    _copy(scratch, belief)
    predict_into(belief, scratch, dynamics.moves[last, action])
    _copy(scratch, scores)
    viterbi_into(scores, scratch, dynamics.log_moves[last, action], origins)
    _copy(scratch, entered_s)
    for k in range(len(origins)):
        before = scratch[origins[k]]
        enters = math.isnan(before) and dynamics.phase[action, k] == last_phase
        entered_s[k] = age_s if enters else before
    return absorb_scaled(belief, ones)


@inlined
def _copy(target: Floats, source: Floats) -> None:
    for k in range(len(target)):
        target[k] = source[k]


@inlined
def _count(row: Floats, session: np.void, action: int, age_s: float, stretches: Stretches) -> None:
    row[SEEN] += 1
    session["queries"] += action == QUERY_CODE
    if action == MARK_CODE:
        if not session["marks"]:
            session["first_mark_s"] = age_s
        session["marks"] += 1
        if row[SEEN] > 1:
            wait_s = max(age_s - session["last_mark_s"], 0.0)
            note_wait(row, wait_s, session["marks"], stretches.usual_log_wait_s)
        session["last_mark_s"], session["struggling"] = age_s, False
        row[SEEN_AT_MARK] = row[SEEN]


@inlined
def _weigh_phases(out: Floats, belief: Floats, action: int, phase: Ints) -> int:
    """Write each phase's probability, and return the most probable."""
    for at in range(P_PHASE, len(out)):
        out[at] = 0
    for k in range(len(belief)):
        out[P_PHASE + phase[action, k]] += belief[k]
    best = P_PHASE
    for at in range(P_PHASE + 1, len(out)):
        best = at if out[at] > out[best] else best
    return best - P_PHASE


@inlined
def _announce_phase(news: np.void, row: Floats) -> None:
    if row[PHASE] != news["phase"] + 1:
        news["previous_phase"], row[PHASE] = row[PHASE] - 1, news["phase"] + 1


@inlined
def _notice_struggle(
    news: np.void, row: Floats, session: np.void, age_s: float, factor: float
) -> None:
    waited_s = age_s - session["last_mark_s"]
    if waited_s > factor * row[WAIT_HIGH_S] and not session["struggling"]:
        news["waited_s"] = _rounded(waited_s, 1e3)
        news["predicted_high_s"] = _rounded(row[WAIT_HIGH_S], 1e3)
        session["struggling"] = True
        session["struggles"] += 1


@inlined
def _write(results: Results, i: int, out: Floats, signals: Floats) -> None:
    for at in range(len(out)):
        in_seconds = at <= MEAN or at == QUERY_SAVES
        results.numbers[at, i] = _rounded(out[at], 1e3 if in_seconds else 1e6)
    if i < len(results.signals):
        for at in range(len(signals)):
            results.signals[i, at] = signals[at]


@inlined
def _rounded(value: float, scale: float) -> float:
    return float(np.rint(value * scale) / scale + 0.0)  # Adding 0 turns -0 into 0.
