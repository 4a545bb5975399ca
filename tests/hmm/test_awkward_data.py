"""Training data that leaves other libraries with a NaN, an empty row or a collapsed state."""

import numpy as np
import pytest

from stream_hmm import hmm
from tests.hmm.oracle import continuous

RNG = np.random.default_rng(0)
DENSITIES = [
    hmm.Exponential(),
    hmm.Gaussian(),
    hmm.LogNormal(),
    hmm.Gamma(),
    hmm.GaussianMixture.standard(2),
]
VALUES = {
    "constant": np.full(100, 7.0),
    "zeros": np.zeros(100),
    "one value": np.array([3.0]),
    "all missing": np.full(20, np.nan),
    "mostly identical": np.where(RNG.random(300) < 0.9, 5, RNG.exponential(9, 300)).astype("f4"),
    "huge outlier": np.append(RNG.exponential(1, 200), 1e12),
    "tiny": RNG.exponential(1e-30, 200),
}


def form_of(n, density, **structure):
    return hmm.template(n, {"x": hmm.Spaces(density=density)}, **structure)


def densities_of(model):
    return model.channels["x"].densities["value"]


@pytest.mark.parametrize("density", DENSITIES, ids=lambda density: density.family)
@pytest.mark.parametrize("name", VALUES)
def test_five_states_fit_and_then_score_anything(name, density):
    result = hmm.fit(form_of(5, density), VALUES[name], iterations=20)
    assert result.n_degenerate == 0
    assert result.log_likelihood == pytest.approx(hmm.log_likelihood(result.model, VALUES[name])[0])
    assert np.isfinite(hmm.log_likelihood(result.model, [0, 1e-9, 2.5, 1e9])).all()


@pytest.mark.parametrize(
    ("symbols", "lengths"), [("aaaaaa", [6]), ("abacabac", [4, 4]), ("abca", [1, 1, 1, 1])]
)
@pytest.mark.parametrize("prior", [hmm.Prior(), hmm.Prior(0, 0, 0)])
def test_sparse_symbols_leave_no_empty_row_and_unseen_ones_score(symbols, lengths, prior):
    form = hmm.template(5, {"x": hmm.Spaces(list("abcd"))})
    model = hmm.fit(form, list(symbols), lengths, prior=prior).model
    assert np.isfinite(hmm.log_likelihood(model, list("cdcba"))).all()


def test_identical_durations_keep_the_variance_of_the_clock():
    seconds = np.where(RNG.random(2000) < 0.9, 5, RNG.exponential(20, 2000).round())
    model = hmm.fit(form_of(3, hmm.Gaussian()), seconds.astype(np.float32)).model
    assert min(density.variance for density in densities_of(model)) == pytest.approx(1 / 12)


@pytest.mark.parametrize("density", [hmm.LogNormal(), hmm.Gamma()])
def test_no_state_collapses_onto_the_zeros_of_a_one_second_clock(density):
    truth = continuous([hmm.Exponential(rate=0.7), hmm.Exponential(rate=0.02)])
    gaps = np.floor(hmm.sample(truth, 5000).observations["x"])
    short, long = densities_of(hmm.fit(form_of(2, density), gaps).model)
    assert short.p_zero == pytest.approx(1 - np.exp(-0.7), abs=0.05)
    assert (short.mean, long.mean) == pytest.approx((1, 50), rel=0.25)


@pytest.mark.parametrize(
    "density", [hmm.MultivariateGaussian.standard(3), hmm.GaussianMixture.standard(2, 3)]
)
def test_a_constant_and_a_repeated_column_keep_the_covariance_positive(density):
    x = RNG.normal(size=200)
    result = hmm.fit(form_of(2, density), np.column_stack([x, np.ones(200), x]), iterations=10)
    assert result.n_degenerate == 0
    assert np.isfinite(hmm.log_likelihood(result.model, [[1, 2, 3]])).all()


@pytest.mark.parametrize("restarts", [1, 8])
def test_a_long_one_way_sequence_finds_its_change(restarts):
    values = np.r_[RNG.normal(0, 1, 3000), RNG.normal(8, 1, 2000)]
    form = form_of(2, hmm.Gaussian(), transition=hmm.left_to_right(2), start=[1, 0])
    given = form.replace(channels=continuous([hmm.Gaussian(mean=m) for m in (2, 5)]).channels)
    result = hmm.fit(given, values, restarts=restarts, warm_start=True)
    assert result.n_degenerate == 0
    assert hmm.viterbi(result.model, values).path.sum() == 2000
    assert result.model.transition[0][1] == pytest.approx(1 / 3000, rel=0.05)
