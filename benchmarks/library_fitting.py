"""Baum-Welch with restarts on one core, beside hmmlearn's scaled implementation."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, best_seconds, main
from benchmarks.library_models import KINDS, in_hmmlearn, random_model
from stream_hmm import hmm

RESTARTS, ITERATIONS = 16, 10
NO_PRIOR = hmm.Prior(start=0, transition=0, emission=0)
SHAPES = {
    "1,500 threads of about 20": 5 + np.random.default_rng(0).geometric(1 / 15, 1500),
    "50 sequences of 1,000": np.full(50, 1000),
    "1 sequence of 50,000": np.array([50_000]),
}


def compare(kind: str, n_states: int, shape: str, restarts: int = RESTARTS) -> Row:
    """Seconds a restart. hmmlearn's restarts are separate fits, so one of them is timed."""
    lengths, model = SHAPES[shape], random_model(kind, n_states)
    data = hmm.sample(random_model(kind, n_states, seed=1), lengths).observations["x"]
    options = {"restarts": restarts, "iterations": ITERATIONS, "tolerance": 0, "prior": NO_PRIOR}
    ours, theirs = [], []

    def fit() -> None:
        ours.append(hmm.fit(model, data, lengths, warm_start=True, **options))

    def fit_peer() -> None:
        theirs.append(in_hmmlearn(model, n_iter=ITERATIONS, tol=0).fit(data[:, None], lengths))

    seconds, peer_seconds = best_seconds(fit) / restarts, best_seconds(fit_peer, 2)
    np.testing.assert_allclose(ours[0].restarts[0].model.transition, theirs[0].transmat_, atol=1e-7)
    path = f"Baum-Welch, each of {restarts} restarts: {kind}, {n_states} states, {shape}"
    return Row(path, 1e3 * seconds, "ms", "hmmlearn", 1e3 * peer_seconds)


def run(scratch: Path) -> Iterator[Row]:
    for kind in KINDS:
        for shape in SHAPES:
            for n_states in 3, 8, 15:
                yield compare(kind, n_states, shape)
        yield compare(kind, 8, "1 sequence of 50,000", restarts=1)


if __name__ == "__main__":
    main(run)
