"""Random models for the library's benchmarks, and the same models in hmmlearn."""

from typing import Any

import numpy as np
from hmmlearn.hmm import CategoricalHMM, GaussianHMM

from stream_hmm import hmm

KINDS = ("discrete", "Gaussian")


def random_model(kind: str, n_states: int, seed: int = 0) -> hmm.HMM:
    """Four symbols, as with stances or search actions; or one Gaussian number."""
    rng = np.random.default_rng(seed)
    if kind == "discrete":
        channel = hmm.Channel(symbols=list("abcd"), weights=rng.dirichlet(np.ones(4), n_states))
    else:
        means = rng.normal(0, 3, n_states)
        channel = hmm.Channel.continuous([hmm.Gaussian(mean=mean) for mean in means])
    return hmm.HMM(
        states=[f"s{i}" for i in range(n_states)],
        start=rng.dirichlet(np.ones(n_states)),
        transition=rng.dirichlet(np.ones(n_states), n_states),
        channels={"x": channel},
    )


def gaussians(model: hmm.HMM) -> Any:
    """The means and the variances, (2, states)."""
    return np.array([(d.mean, d.variance) for d in model.channels["x"].densities["value"]]).T


def in_hmmlearn(model: hmm.HMM, **options: Any) -> Any:
    options |= {"implementation": "scaling", "init_params": ""}
    if model.channels["x"].densities:
        peer = GaussianHMM(model.n_states, covars_prior=0, covars_weight=0, **options)
        peer.means_, peer.covars_ = gaussians(model)[..., None]
    else:
        peer = CategoricalHMM(model.n_states, **options)
        peer.emissionprob_ = np.array(model.channels["x"].weights)
    peer.startprob_, peer.transmat_ = np.array(model.start), np.array(model.transition)
    return peer
