"""The forward step, as `predict` then `absorb`, and the Viterbi step.

Each works in place on one row of a state table, allocates nothing and can be called from a kernel.

A belief is a vector of state probabilities that cannot underflow. A probability under `FAINT` is
stored as `FAINT / (1 + ln(FAINT / p))`. To a reader that is as good as zero, and still in the right
order, but it keeps the logarithm, so later evidence revives the state exactly as it should. Only
an impossible state holds 0. The steps use plain products, and logarithms once something is faint.
"""

import math

from stream_hmm.compiled import compiled, inlined
from stream_hmm.hmm.types import Floats, Ints

FAINT = 1e-100
LOG_FAINT = math.log(FAINT)
CLEAR = FAINT * 1e20  # In a sum above this, faint terms are lost in the rounding.
DEEPEST = 1e50  # Keeps the product of two faint numbers above zero.


@compiled
def from_log(log_probability: float) -> float:
    """A probability as a belief stores it."""
    if log_probability >= LOG_FAINT:
        return math.exp(log_probability)
    if log_probability == -math.inf:
        return 0.0
    return FAINT / (1.0 + min(LOG_FAINT - log_probability, DEEPEST))


@compiled
def to_log(stored: float) -> float:
    """The exact logarithm of an entry of a belief."""
    if stored >= FAINT:
        return math.log(stored)
    return LOG_FAINT + 1.0 - FAINT / stored


@compiled
def log_add(a: float, b: float) -> float:
    """ln(e^a + e^b)."""
    high, low = max(a, b), min(a, b)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))


@inlined
def predict_into(out: Floats, belief: Floats, transition: Floats) -> None:
    """Write `belief @ transition` to `out`. The matrix may be a rectangular block."""
    for j in range(len(out)):
        total = 0.0
        for i in range(len(belief)):
            total += belief[i] * transition[i, j]
        if 0.0 < total < CLEAR:
            log_total = -math.inf
            for i in range(len(belief)):
                log_total = log_add(log_total, to_log(belief[i]) + math.log(transition[i, j]))
            total = from_log(log_total)
        out[j] = total


@inlined
def predict(belief: Floats, transition: Floats, scratch: Floats) -> None:
    """Take one transition. `belief` and `scratch` are (states,); `scratch` is overwritten."""
    for i in range(len(belief)):
        scratch[i] = belief[i]
    predict_into(belief, scratch, transition)


@inlined
def absorb_scaled(belief: Floats, likelihood: Floats) -> float:
    """Like `absorb`, for likelihoods of at most 1 that are stored as a belief's entries are."""
    n = len(belief)
    total, faint = 0.0, False
    for i in range(n):
        joint = belief[i] * likelihood[i]
        total += joint
        faint |= (joint > 0.0) & (joint < FAINT)
    if faint:
        evidence = -math.inf
        for i in range(n):
            evidence = log_add(evidence, to_log(belief[i]) + to_log(likelihood[i]))
        for i in range(n):
            belief[i] = from_log(to_log(belief[i]) + to_log(likelihood[i]) - evidence)
    else:
        evidence = math.log(total)
        if total > 0.0:
            scale = 1.0 / total
            for i in range(n):
                belief[i] = belief[i] * likelihood[i] * scale
    return evidence


@inlined
def absorb(belief: Floats, log_emission: Floats) -> float:
    """Condition on an observation, and return its log-likelihood given the earlier ones.

    `log_emission` (states,) is overwritten. An observation that no possible state can emit
    returns -inf and leaves the belief as it was.
    """
    n = len(belief)
    peak = -1e308
    for i in range(n):
        if belief[i] > 0.0:
            peak = max(peak, log_emission[i])
    for i in range(n):
        log_emission[i] = from_log(log_emission[i] - peak) if belief[i] > 0.0 else 0.0
    return peak + absorb_scaled(belief, log_emission)


@inlined
def viterbi_into(out: Floats, scores: Floats, log_transition: Floats, pointers: Ints) -> None:
    """Write the scores after one transition to `out`. The matrix may be a rectangular block.

    `scores[j]` is the log-probability of the best path that ends in j, and `pointers[j]` becomes
    the state before j on it (the lowest, in a tie). Add the log-emissions to `out` afterwards.
    """
    for j in range(len(out)):
        best, origin = -math.inf, 0
        for i in range(len(scores)):
            score = scores[i] + log_transition[i, j]
            if score > best:
                best, origin = score, i
        out[j], pointers[j] = best, origin


@inlined
def viterbi_step(scores: Floats, log_transition: Floats, pointers: Ints, scratch: Floats) -> None:
    """`viterbi_into`, in place."""
    for i in range(len(scores)):
        scratch[i] = scores[i]
    viterbi_into(scores, scratch, log_transition, pointers)
