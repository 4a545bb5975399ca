"""The phase that a session is in, and the two alerts."""

import numpy as np

from stream_hmm.arrays import Floats, Ints
from stream_hmm.compiled import step
from stream_hmm.search.state import P_PHASE, PHASE, WAIT_HIGH_S


@step
def weigh_phases(out: Floats, belief: Floats, phase: Ints) -> int:
    """Write each phase's probability, and return the most probable."""
    for at in range(P_PHASE, len(out)):
        out[at] = 0
    for k in range(len(belief)):
        out[P_PHASE + phase[k]] += belief[k]
    best = P_PHASE
    for at in range(P_PHASE + 1, len(out)):
        best = at if out[at] > out[best] else best
    return best - P_PHASE


@step
def announce_phase(news: np.void, row: Floats) -> None:
    announced = int(row[PHASE]) - 1
    news["previous_phase"] = announced if announced != news["phase"] else -1
    row[PHASE] = news["phase"] + 1


@step
def notice_struggle(
    news: np.void, row: Floats, session: np.void, age_s: float, factor: float
) -> None:
    waited_s = age_s - session["last_mark_s"]
    news["waited_s"] = 0
    if waited_s > factor * row[WAIT_HIGH_S] and not session["struggling"]:
        news["waited_s"], news["predicted_high_s"] = waited_s, row[WAIT_HIGH_S]
        session["struggling"] = True
        session["struggles"] += 1
