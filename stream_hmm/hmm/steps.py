"""The forward step, as `predict` then `absorb`, and the Viterbi step.

Each works in place on one row of a state table, allocates nothing and can be called from a kernel.
States are taken eight at a time, and those left over one at a time.

A belief is a vector of state probabilities that cannot underflow. A probability under `FAINT` is
stored as `FAINT / (1 + ln(FAINT / p))`. To a reader that is as good as zero, and still in the right
order, but it keeps the logarithm, so later evidence revives the state exactly as it should. Only
an impossible state holds 0. The steps use plain products, and logarithms once something is faint.
"""

import math

from stream_hmm.compiled import loop, step
from stream_hmm.hmm.lanes import (
    LANES,
    add_up,
    any_between,
    exp,
    highest,
    if_greater,
    in_lanes,
    lane,
    load,
    spread,
    store,
)
from stream_hmm.hmm.rows import copy_into
from stream_hmm.hmm.types import Floats, Ints

FAINT = 1e-100
LOG_FAINT = math.log(FAINT)
CLEAR = FAINT * 1e20  # In a sum above this, faint terms are lost in the rounding.
DEEPEST = 1e50  # Keeps the product of two faint numbers above zero.


@step
def from_log(log_probability: float) -> float:
    """A probability as a belief stores it."""
    if log_probability >= LOG_FAINT:
        return math.exp(log_probability)
    if log_probability == -math.inf:
        return 0.0
    depth = LOG_FAINT - log_probability
    return FAINT / (1.0 + (depth if depth < DEEPEST else DEEPEST))


@step
def to_log(stored: float) -> float:
    """The exact logarithm of an entry of a belief."""
    if stored >= FAINT:
        return math.log(stored)
    return LOG_FAINT + 1.0 - FAINT / stored


@step
def log_add(a: float, b: float) -> float:
    """ln(e^a + e^b)."""
    high, low = (a, b) if a > b else (b, a)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))


@step
def predict_into(out: Floats, belief: Floats, transition: Floats) -> None:
    """Write `belief @ transition` to `out`. The matrix may be a rectangular block."""
    whole, faint = in_lanes(out, transition), False
    for j in range(0, whole, LANES):
        totals = spread(0.0)
        for i in range(len(belief)):
            if belief[i] > 0.0:
                totals = totals + spread(belief[i]) * load(transition, (i, j))
        store(out, j, totals)
        faint |= any_between(spread(0.0), totals, spread(CLEAR))
    for j in range(whole, len(out)):
        total = 0.0
        for i in range(len(belief)):
            total += belief[i] * transition[i, j]
        out[j] = total
        faint |= (total > 0.0) & (total < CLEAR)
    if faint:
        _predict_faint(out, belief, transition)


@loop
def _predict_faint(out: Floats, belief: Floats, transition: Floats) -> None:
    for j in range(len(out)):
        if 0.0 < out[j] < CLEAR:
            total = -math.inf
            for i in range(len(belief)):
                if belief[i] > 0.0 and transition[i, j] > 0.0:
                    total = log_add(total, to_log(belief[i]) + math.log(transition[i, j]))
            out[j] = from_log(total)


@step
def predict(belief: Floats, transition: Floats, scratch: Floats) -> None:
    """Take one transition. `belief` and `scratch` are (states,); `scratch` is overwritten."""
    predict_into(scratch[: len(belief)], belief, transition)
    copy_into(belief, scratch)


@step
def weigh(belief: Floats, likelihood: Floats) -> float:
    """Bayes' rule. The likelihoods, and the evidence returned, are stored as a belief's entries."""
    n, total, faint = len(belief), 0.0, False
    whole = in_lanes(belief, likelihood)
    for i in range(0, whole, LANES):
        joints = load(belief, i) * load(likelihood, i)
        total += add_up(joints)
        faint |= any_between(spread(0.0), joints, spread(FAINT))
    for i in range(whole, n):
        joint = belief[i] * likelihood[i]
        total += joint
        faint |= (joint > 0.0) & (joint < FAINT)
    if faint:
        return _weigh_faint(belief, likelihood)
    if total > 0.0:
        scale = 1.0 / total
        for i in range(0, whole, LANES):
            store(belief, i, load(belief, i) * load(likelihood, i) * spread(scale))
        for i in range(whole, n):
            belief[i] = belief[i] * likelihood[i] * scale
    return total


@step
def absorb_scaled(belief: Floats, likelihood: Floats) -> float:
    """Like `absorb`, for likelihoods of at most 1 that are stored as a belief's entries are."""
    return to_log(weigh(belief, likelihood))


@loop
def _weigh_faint(belief: Floats, likelihood: Floats) -> float:
    peak, total = -math.inf, 0.0
    for i in range(len(belief)):
        belief[i] = to_log(belief[i]) + to_log(likelihood[i])
        peak = belief[i] if belief[i] > peak else peak
    for i in range(len(belief)):
        belief[i] -= peak
        total += math.exp(belief[i])
    log_total = math.log(total)
    for i in range(len(belief)):
        belief[i] = from_log(belief[i] - log_total)
    return from_log(peak + log_total)


@step
def scale_down(log_emission: Floats) -> float:
    """Turn log-likelihoods into what `absorb_scaled` takes, and return what was taken out."""
    n, peak = len(log_emission), -1e308
    whole = in_lanes(log_emission, log_emission)
    for i in range(0, whole, LANES):
        high = highest(load(log_emission, i))
        peak = high if high > peak else peak
    for i in range(whole, n):
        peak = log_emission[i] if log_emission[i] > peak else peak
    for i in range(0, whole, LANES):
        below = load(log_emission, i) - spread(peak)
        if any_between(spread(-math.inf), below, spread(LOG_FAINT)):
            whole = i
            break
        store(log_emission, i, if_greater(below, spread(-math.inf), exp(below), spread(0.0)))
    for i in range(whole, n):
        log_emission[i] = from_log(log_emission[i] - peak)
    return peak


@step
def absorb(belief: Floats, log_emission: Floats) -> float:
    """Condition on an observation, and return its log-likelihood given the earlier ones.

    `log_emission` (states,) is overwritten. An observation that no possible state can emit
    returns -inf and leaves the belief as it was.
    """
    row = log_emission[: len(belief)]
    return scale_down(row) + absorb_scaled(belief, row)


@step
def viterbi_into(out: Floats, scores: Floats, log_transition: Floats, pointers: Ints) -> None:
    """Write the scores after one transition to `out`. The matrix may be a rectangular block.

    `scores[j]` is the log-probability of the best path that ends in j, and `pointers[j]` becomes
    the state before j on it (the lowest, in a tie). Add the log-emissions to `out` afterwards.
    """
    whole = in_lanes(out, log_transition)
    for j in range(0, whole, LANES):
        bests, origins = spread(-math.inf), spread(0.0)
        for i in range(len(scores)):
            through = spread(scores[i]) + load(log_transition, (i, j))
            origins = if_greater(through, bests, spread(i), origins)
            bests = if_greater(through, bests, through, bests)
        store(out, j, bests)
        for k in range(LANES):
            pointers[j + k] = int(lane(origins, k))
    for j in range(whole, len(out)):
        best, origin = -math.inf, 0
        for i in range(len(scores)):
            score = scores[i] + log_transition[i, j]
            if score > best:
                best, origin = score, i
        out[j], pointers[j] = best, origin


@step
def viterbi_step(scores: Floats, log_transition: Floats, pointers: Ints, scratch: Floats) -> None:
    """`viterbi_into`, in place."""
    viterbi_into(scratch[: len(scores)], scores, log_transition, pointers)
    copy_into(scores, scratch)
