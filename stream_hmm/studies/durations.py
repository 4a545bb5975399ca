"""Whether the model's densities fit the durations, by the Kolmogorov-Smirnov test.

Each duration is put through the distribution that the model gave it, knowing its symbol and the
session before it. If the model is right, the results are independent and uniform. Sorting
durations into their likeliest states first would cut off each state's tails.
"""

import numpy as np
from scipy.stats import kstest

from stream_hmm.arrays import Floats
from stream_hmm.custom.model import ACTION
from stream_hmm.custom.sequences import Sequences
from stream_hmm.hmm import HMM, Exponential, forward
from stream_hmm.stream.report import Cell, Table
from stream_hmm.studies import plots
from stream_hmm.studies.exhibits import Exhibit
from stream_hmm.studies.gee import with_holm

_METHOD = (
    "distance is the Kolmogorov-Smirnov statistic of each symbol's durations against the "
    "distribution that the model foresaw for each; 0 is a perfect fit. Beside it stands that of "
    "one exponential. The model was fitted to these durations, so p errs in its favour."
)


def quantiles(hmm: HMM, sequences: Sequences) -> dict[str, Floats]:
    """By symbol, where each known duration falls in its foreseen distribution."""
    belief = forward(hmm, sequences.observations(hmm), sequences.lengths).belief
    predicted = np.roll(belief, 1, axis=0) @ np.array(hmm.transition)
    predicted[sequences.position == 0] = hmm.start
    channel, rng = hmm.channels[ACTION], np.random.default_rng(0)
    found = {}
    for code, symbol in enumerate(channel.symbols):
        rows = np.flatnonzero((sequences.codes == code) & ~np.isnan(sequences.durations))
        if len(rows):
            seconds = sequences.durations[rows]
            shares = predicted[rows] * np.array(channel.weights)[:, code]
            ends = np.array(
                [[d.cdf(seconds - 1e-12), d.cdf(seconds)] for d in channel.densities[symbol]]
            )
            low, high = np.einsum("ser,rs->er", ends, shares) / shares.sum(axis=1)
            # A duration of exactly 0 has a probability of its own, over which it is spread.
            found[symbol] = low + rng.random(len(rows)) * (high - low)
    return found


def duration_exhibit(hmm: HMM, sequences: Sequences, alpha: float) -> Exhibit:
    found = quantiles(hmm, sequences)
    rows: list[dict[str, Cell]] = []
    for symbol, uniform in found.items():
        seconds = sequences.durations[sequences.codes == sequences.symbols.index(symbol)]
        seconds = seconds[~np.isnan(seconds)]
        plain = Exponential(rate=1 / max(float(seconds.mean()), 1e-9))
        test = kstest(uniform, "uniform")
        rows.append(
            {
                "symbol": symbol,
                "durations": len(uniform),
                "mean_s": float(seconds.mean()),
                "distance": float(test.statistic),
                "distance_of_exponential": float(kstest(seconds, plain.cdf).statistic),
                "p": float(test.pvalue),
            }
        )
    rows = with_holm(rows, alpha)
    misfits = [str(row["symbol"]) for row in rows if row["significant"]]
    finding = (
        f"The durations depart from the model for {', '.join(misfits)}."
        if misfits
        else "No symbol's durations depart significantly from the model."
    )
    table = Table("Fit of the durations", rows)
    return Exhibit("durations", table, _METHOD, (finding,), plots.calibration(found))
