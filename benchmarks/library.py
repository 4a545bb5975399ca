"""The HMM library's inference at 8 states, beside hmmlearn and dynamax, in double precision."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from dynamax.hidden_markov_model import hmm_filter

from benchmarks.harness import Row, best_seconds, main
from benchmarks.library_models import KINDS, gaussians, in_hmmlearn, random_model
from stream_hmm import hmm

STATES = 8
SHAPES = {
    "1 sequence of 1,000,000": (1, 1_000_000),
    "20,000 sequences of 20": (20_000, 20),
    "1 sequence of 1,000": (1, 1000),
}

jax.config.update("jax_enable_x64", True)


def in_dynamax(model: hmm.HMM, beliefs: bool) -> Callable[[Any], Any]:
    """A compiled filter over a batch of sequences of one length, which is dynamax's best case."""
    channel, arrays = model.channels["x"], model.arrays()

    def one(x: Any) -> Any:
        if channel.densities:
            mean, variance = gaussians(model)
            logs = jax.scipy.stats.norm.logpdf(x[:, None], mean, np.sqrt(variance))
        else:
            logs = jax.numpy.log(np.array(channel.weights)).T[x]
        result = hmm_filter(
            jax.numpy.asarray(arrays.start), jax.numpy.asarray(arrays.transition), logs
        )
        return result.filtered_probs if beliefs else result.marginal_loglik

    batched = jax.jit(jax.vmap(one))
    return lambda batch: batched(batch).block_until_ready()


def compare(path: str, ours: Callable[[], Any], peers: dict[str, Callable[[], Any]]) -> Row:
    """Check that every peer gives our answer, and time us beside the fastest."""
    for peer in peers.values():
        np.testing.assert_allclose(np.ravel(ours()), np.ravel(peer()), rtol=1e-9, atol=1e-9)
    seconds = {name: best_seconds(peer, 5) for name, peer in peers.items()}
    fastest = min(seconds, key=seconds.__getitem__)
    return Row(path, 1e3 * best_seconds(ours, 5), "ms", fastest, 1e3 * seconds[fastest])


def over_arrays(kind: str, shape: str) -> Iterator[Row]:
    model, (count, length) = random_model(kind, STATES), SHAPES[shape]
    lengths, label = np.full(count, length), f"{kind}, {shape}"
    data = hmm.sample(model, lengths).observations["x"]
    peer, column, batch = in_hmmlearn(model), data[:, None], data.reshape(count, length)
    scores = in_dynamax(model, beliefs=False)
    yield compare(
        f"filter, log-likelihood: {label}",
        lambda: hmm.log_likelihood(model, data, lengths).sum(),
        {
            "hmmlearn": partial(peer.score, column, lengths),
            "dynamax": lambda: np.asarray(scores(batch)).sum(),
        },
    )
    yield compare(
        f"filter, every belief: {label}",
        lambda: hmm.forward(model, data, lengths).belief,
        {"dynamax": partial(in_dynamax(model, beliefs=True), batch)},
    )
    yield compare(
        f"smoothing: {label}",
        partial(hmm.smooth, model, data, lengths),
        {"hmmlearn": partial(peer.predict_proba, column, lengths)},
    )
    yield compare(
        f"Viterbi: {label}",
        lambda: hmm.viterbi(model, data, lengths).log_probability.sum(),
        {"hmmlearn": lambda: peer.decode(column, lengths)[0]},
    )


def event_by_event(kind: str, threads: int, length: int) -> Row:
    model = random_model(kind, STATES)
    data = hmm.sample(model, [length] * threads).observations["x"].reshape(threads, length)
    peer, events = in_hmmlearn(model), data.tolist()

    def update() -> list[float]:
        online = hmm.OnlineFilter(model)
        return [online.update(k, events[k][t]) for t in range(length) for k in range(threads)]

    def score_again() -> list[float]:
        return [peer.score(data[k, : t + 1, None]) for t in range(length) for k in range(threads)]

    row = compare(f"one event: {kind}, threads of {length:,}", update, {"hmmlearn": score_again})
    assert row.peer is not None
    return Row(row.path, 1e3 * row.ours / data.size, "µs", "hmmlearn", 1e3 * row.peer / data.size)


def run(scratch: Path) -> Iterator[Row]:
    for kind in KINDS:
        for shape in SHAPES:
            yield from over_arrays(kind, shape)
        yield event_by_event(kind, threads=100, length=10)
        yield event_by_event(kind, threads=1, length=1000)


if __name__ == "__main__":
    main(run)
