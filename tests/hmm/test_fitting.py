from dataclasses import replace

import joblib
import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM, GaussianHMM

from stream_hmm import hmm
from stream_hmm.errors import InputError
from stream_hmm.hmm.baum_welch import Trainer
from tests.hmm.oracle import FAMILIES, continuous, random_model

NO_PRIOR = hmm.Prior(start=0, transition=0, emission=0)
LENGTHS = [40] * 150


def mixture(*components):
    return hmm.GaussianMixture(weights=[0.3, 0.7], components=components)


def plane(x, y, correlation=0.0):
    return hmm.MultivariateGaussian(mean=[x, y], covariance=[[1, correlation], [correlation, 1]])


KNOWN = {
    "exponential": [hmm.Exponential(rate=2), hmm.Exponential(rate=0.1)],
    "gaussian": [hmm.Gaussian(mean=1e6, variance=0.5), hmm.Gaussian(mean=1e6 + 3, variance=2)],
    "far apart": [hmm.Gaussian(mean=0), hmm.Gaussian(mean=1e5)],
    "lognormal": [hmm.LogNormal(mu=0, sigma=0.5, p_zero=0.3), hmm.LogNormal(mu=3, sigma=1)],
    "gamma": [hmm.Gamma(shape=0.7, rate=1), hmm.Gamma(shape=6, rate=0.5, p_zero=0.1)],
    "multivariate": [plane(0, 0, 0.8), plane(2, -2, -0.3)],
    "mixture": [mixture(*(hmm.Gaussian(mean=m) for m in pair)) for pair in [(-6, 2), (-2, 7)]],
    "plane mixture": [mixture(plane(0, 0), plane(5, 5)), mixture(plane(0, 5), plane(5, 0, 0.5))],
}


def numbers(document):
    """Every number in a dumped density, whatever the order of its components."""
    if isinstance(document, dict):
        if "components" in document:
            pairs = zip(document["weights"], document["components"], strict=True)
            return numbers(sorted(pairs, key=lambda pair: pair[0]))
        return numbers([value for name, value in document.items() if name != "family"])
    if isinstance(document, float):
        return [document]
    return [number for item in document for number in numbers(item)]


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_model_is_recovered_from_its_samples(name):
    truth = continuous(KNOWN[name], start=[0.8, 0.2])
    data = hmm.sample(truth, LENGTHS).observations
    result = hmm.fit(truth, data, LENGTHS, restarts=16)
    assert result.converged
    assert 0 < result.log_likelihood - hmm.log_likelihood(truth, data, LENGTHS).sum() < 30
    np.testing.assert_allclose(result.model.transition, truth.transition, atol=0.03)
    found = [numbers(d.model_dump()) for d in result.model.channels["x"].densities["value"]]
    expected = [numbers(d.model_dump()) for d in KNOWN[name]]
    assert (
        np.abs(np.subtract(found, expected)) < 0.05 + 0.07 * np.clip(np.abs(expected), 2, 6)
    ).all()


def test_spaces_are_recovered_where_a_third_of_the_symbols_are_unknown():
    gaps = {"a": KNOWN["exponential"], "b": hmm.Gaussian(mean=50)}
    channel = hmm.Channel(symbols=["a", "b"], weights=[[0.8, 0.2], [0.4, 0.6]], densities=gaps)
    truth = continuous(KNOWN["gamma"]).replace(channels={"x": channel})
    symbols, values = hmm.sample(truth, LENGTHS).observations["x"]
    symbols[::3] = hmm.MISSING
    found = hmm.fit(truth, (symbols, values), LENGTHS).model.channels["x"]
    np.testing.assert_allclose(found.weights, channel.weights, atol=0.03)
    np.testing.assert_allclose([d.mean for d in found.densities["a"]], [0.5, 10], rtol=0.1)


@pytest.mark.parametrize("restarts", [1, 3])
@pytest.mark.parametrize("families", [[None] * 4, ["multivariate"]])
def test_iterations_agree_with_hmmlearn(families, restarts):
    model, lengths = random_model(3, x=families), [1, 2, 5000, 30, 30]
    data = hmm.sample(random_model(3, seed=1, x=families), lengths).observations["x"]
    channel, common = model.channels["x"], {"n_iter": 4, "tol": 0, "init_params": ""}
    if channel.densities:
        peer = GaussianHMM(3, "full", covars_prior=0, covars_weight=0, **common)
        peer.means_ = np.array([density.mean for density in channel.densities["x0"]])
        peer.covars_ = np.array([density.covariance for density in channel.densities["x0"]])
    else:
        peer = CategoricalHMM(3, **common)
        peer.emissionprob_ = np.array(channel.weights)
    peer.startprob_, peer.transmat_ = np.array(model.start), np.array(model.transition)
    peer.fit(data.reshape(len(data), -1), lengths)
    options = {"prior": NO_PRIOR, "restarts": restarts, "iterations": 4, "tolerance": 0}
    ours = hmm.fit(model, data, lengths, warm_start=True, **options).restarts[0]
    np.testing.assert_allclose(ours.history[:4], peer.monitor_.history, rtol=1e-10)
    np.testing.assert_allclose(ours.model.transition, peer.transmat_, atol=1e-8)
    np.testing.assert_allclose(ours.model.start, peer.startprob_, atol=1e-8)


@pytest.mark.parametrize("prior", [NO_PRIOR, hmm.Prior(2, 1, {"x": 3}, density=5)])
def test_the_objective_never_falls_and_the_cap_is_reported(prior):
    model = random_model(3, x=[*FAMILIES, None], y=[None] * 3)
    data = hmm.sample(model, [30] * 20).observations
    result = hmm.fit(model, data, [30] * 20, prior=prior, iterations=15, tolerance=0)
    assert not result.converged
    for restart in result.restarts:
        assert (restart.status, len(restart.history)) == ("capped", 16)
        assert np.diff(restart.history).min() > 0


def test_a_weight_counts_like_repeats():
    model, options = random_model(2, x=["gaussian"]), {"warm_start": True, "restarts": 2}
    a, b, c = hmm.sample(model, [30] * 3).observations["x"].reshape(3, 30)
    weighted = hmm.fit(model, np.r_[a, b, c], [30] * 3, weights=[2, 1, 0], **options)
    repeated = hmm.fit(model, np.r_[a, b, a], [30] * 3, **options)
    assert weighted.model == repeated.model
    scores = hmm.log_likelihood(weighted.model, np.r_[a, b], [30, 30])
    assert weighted.log_likelihood == pytest.approx(scores @ [2, 1])
    assert weighted.bic == pytest.approx(7 * np.log(90) - 2 * weighted.log_likelihood)
    assert weighted.aic == pytest.approx(14 - 2 * weighted.log_likelihood)


def test_pseudo_counts_are_added_to_the_counts():
    form = hmm.template(1, {"x": hmm.Spaces(["a", "b", "c"])})
    fitted = hmm.fit(form, list("aaab"), prior=hmm.Prior(emission=[1, 2, 3])).model
    np.testing.assert_allclose(fitted.channels["x"].weights, [[0.4, 0.3, 0.3]])


def test_the_density_prior_pulls_a_state_towards_all_values():
    channels = {
        "s": hmm.Spaces(["a", "b"], allowed=np.eye(2)),
        "x": hmm.Spaces(density=hmm.Gaussian()),
    }
    data = {"s": list("aaab"), "x": [0, 1, 2, 9]}
    fitted = hmm.fit(hmm.template(2, channels), data, prior=hmm.Prior(density=1)).model
    assert [d.mean for d in fitted.channels["x"].densities["value"]] == pytest.approx([1.5, 6])


def test_zeros_stay_zeros_and_nothing_else_becomes_one():
    mask, allowed = hmm.semi_bakis([2, 1]), np.array([[1, 1, 0], [1, 1, 1], [0, 1, 1]], bool)
    channels = {"x": hmm.Spaces(list("abc"), allowed=allowed)}
    form = hmm.template(3, channels, transition=mask, start=[1, 0, 0])
    data = hmm.sample(form, LENGTHS).observations
    model = hmm.fit(form, data, LENGTHS, prior=NO_PRIOR).model
    assert model.start == (1, 0, 0)
    assert ((np.array(model.transition) > 0) == mask).all()
    assert ((np.array(model.channels["x"].weights) > 0) == allowed).all()
    assert not hmm.smooth(model, data, LENGTHS)[data["x"] == 0, 2].any()


def test_the_seed_alone_decides_the_result():
    model, done = random_model(3, x=["gamma", None]), []
    data, options = hmm.sample(model, 300).observations, {"restarts": 20, "iterations": 5}
    one = hmm.fit(model, data, **options)
    assert hmm.fit(model, data, jobs=2, progress=done.append, **options) == one
    with joblib.parallel_config("loky"):
        assert hmm.fit(model, data, jobs=2, **options) == one
    assert sum(done) == len({restart.history for restart in one.restarts}) == 20
    assert hmm.fit(model, data, seed=1, **options).model != one.model


@pytest.mark.parametrize("seed", range(4))
def test_names_keep_their_meaning_whatever_order_a_restart_finds(seed):
    truth = continuous([hmm.Gaussian(mean=mean) for mean in (10, 0, 5)])
    data = hmm.sample(truth, 1000).observations
    form = hmm.template(["low", "middle", "high"], {"x": hmm.Spaces(density=hmm.Gaussian())})
    for given, means in (truth, [10, 0, 5]), (form, [0, 5, 10]):
        model = hmm.fit(given, data, seed=seed).model
        assert model.states == given.states
        found = [density.mean for density in model.channels["x"].densities["value"]]
        assert found == pytest.approx(means, abs=0.3)


def test_a_restart_that_degenerates_is_skipped_and_reported(monkeypatch):
    model, start_from = random_model(2, x=[None] * 3), Trainer.start_from
    data = hmm.sample(model, 200).observations
    healthy = hmm.fit(model, data)

    def spoil_the_first(trainer, seed):
        chain, (terms,) = start_from(trainer, seed)
        if seed == (0, 0):
            terms[0] = replace(terms[0], weight=np.zeros(2))
        return chain, [terms]

    monkeypatch.setattr(Trainer, "start_from", spoil_the_first)
    result = hmm.fit(model, data)
    assert (result.n_degenerate, result.restarts[0].model) == (1, None)
    assert result.restarts[1:] == healthy.restarts[1:]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("aab", {}, "zeros rule out the observation at index 2"),
        ("aab", {"restarts": 1}, "zeros rule out the observation at index 2"),
        ("", {}, "no observations"),
        ("aa", {"weights": [-1]}, "weights must be 1 numbers"),
        ("aa", {"restarts": 0}, "restarts must be at least 1"),
        ("aa", {"prior": hmm.Prior(start=[1, 2, 3])}, "prior for start does not fit"),
        ("aa", {"prior": hmm.Prior(emission={"y": 1})}, "unknown channel 'y'"),
    ],
)
def test_what_cannot_be_fitted_is_refused(data, options, message):
    form = hmm.template(2, {"x": hmm.Spaces(["a", "b"], allowed=[[1, 0], [1, 0]])})
    with pytest.raises(InputError, match=message):
        hmm.fit(form, list(data), **options)
