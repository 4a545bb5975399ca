"""When a thread is flagged or cleared, and when it gets a verdict."""

import numpy as np

from stream_hmm.arrays import Floats, Ints, Records
from stream_hmm.compiled import compiled, inlined, rounded
from stream_hmm.rumours.filtering import probability

STANDING = np.dtype([("flagged", "?"), ("cleared", "?"), ("verdict", "u1")])
"""`verdict` is 0 for none, or else one more than its index in `VERDICTS`."""

POLICY = np.dtype([("min_posts", "f8"), ("flag", "f8"), ("late_flag", "f8"), ("clear", "f8")])
"""`flag`, `late_flag` and `clear` are log-odds."""

FLAG, CLEARED, VERDICT = 1, 2, 4
_VERDICT_SLACK = 0.05  # A verdict outlives a small dip, so that it does not flicker.


@compiled
def veracity_shares(log_odds: Floats, classes: int) -> Floats:
    """(posts, classes), from each class's log-odds against all, which follow the detector's."""
    shares = np.empty((len(log_odds), classes))
    for post in range(len(log_odds)):
        total = 0.0
        for index in range(classes):
            odds = -log_odds[post, 1] if classes == 2 and index else log_odds[post, 1 + index]
            shares[post, index] = probability(max(odds, -700.0))
            total += shares[post, index]
        for index in range(classes):
            shares[post, index] = rounded(shares[post, index] / total)
    return shares


def verdict_bars(priors: Floats, classes: int, confidence: float) -> Floats:
    """The probability that each class needs to become the verdict. `priors` are log-odds.

    A class that was common in training needs more, so that being common earns no verdict.
    """
    usual = veracity_shares(priors[None], classes)[0].clip(1e-6, 1 - 1e-6)
    odds = confidence / (1 - confidence) * np.maximum(usual / (1 - usual) * (classes - 1), 1)
    return np.asarray(odds / (1 + odds))


@compiled
def decide(
    standings: Records,
    steps: Records,
    seen: Floats,
    log_odds: Floats,
    shares: Floats,
    verdict_codes: Ints,
    bars: Floats,
    policies: Records,
) -> tuple[Floats, Ints, Ints]:
    """Each post's `p_rumour`, its alerts as bits, and the thread's verdict after it.

    `seen` counts the posts in the filter, so a thread that outlives a model waits for enough.
    """
    policy, posts = policies[0], len(steps)
    p_rumour = np.empty(posts)
    alerts, verdicts = np.zeros(posts, np.int64), np.zeros(posts, np.int64)
    for post in range(posts):
        standing, odds = standings[steps[post]["slot"]], log_odds[post, 0]
        p_rumour[post] = rounded(probability(odds))
        if seen[post] < policy["min_posts"] or standing["cleared"]:
            continue
        if not standing["flagged"]:
            if odds < (
                policy["flag"] if seen[post] == policy["min_posts"] else policy["late_flag"]
            ):
                continue
            standing["flagged"], alerts[post] = True, FLAG
        elif odds < policy["clear"]:
            standing["cleared"], standing["verdict"], alerts[post] = True, 0, CLEARED
            continue
        verdict = _verdict(standing["verdict"], shares[post], verdict_codes, bars)
        if verdict != standing["verdict"]:
            standing["verdict"] = verdicts[post] = verdict
            alerts[post] += VERDICT
    return p_rumour, alerts, verdicts


@inlined
def _verdict(held: int, shares: Floats, codes: Ints, bars: Floats) -> int:
    verdict = 0
    for index in range(len(codes)):
        if shares[index] > bars[index]:
            return int(codes[index])
        if codes[index] == held and shares[index] > bars[index] - _VERDICT_SLACK:
            verdict = codes[index]
    return verdict
