import numpy as np
import pytest
from scipy import stats

from stream_hmm import hmm
from stream_hmm.errors import InputError
from tests.hmm import oracle
from tests.hmm.oracle import FAMILIES, SCALAR_FAMILIES, random_density, random_model


@pytest.mark.parametrize("n", [2, 9])
@pytest.mark.parametrize("families", [[*SCALAR_FAMILIES, None], [*FAMILIES, None]])
def test_every_space_agrees_with_scipy(n, families):
    model = random_model(n, x=families)
    symbols, values = hmm.sample(model, 50).observations["x"]
    values[::7], values[3::7] = np.nan, 0
    expected = [
        [oracle.log_emission(model.channels["x"], state, [code], value) for state in range(n)]
        for code, value in zip(symbols, values, strict=True)
    ]
    np.testing.assert_allclose(hmm.log_emissions(model, (symbols, values)), expected, rtol=1e-10)


@pytest.mark.parametrize("n", [2, 9])
def test_a_set_of_spaces_sums_over_them(n):
    model = random_model(n, x=["gamma", "gaussian mixture", "exponential"])
    given = [{"x0", "x1"}, "x2", None, {"x1", "x2"}, {"x0"}]
    codes, values = [[0, 1], [2], [0, 1, 2], [1, 2], [0]], [1.5, 0.2, 90.0, np.nan, 1.0]
    expected = [
        [oracle.log_emission(model.channels["x"], state, *pair) for state in range(n)]
        for pair in zip(codes, values, strict=True)
    ]
    mask = np.array([np.isin(range(3), each) for each in codes])
    for symbols in given, mask:
        np.testing.assert_allclose(hmm.log_emissions(model, (symbols, values)), expected)


def test_independent_channels_add_and_a_missing_one_is_left_out():
    model = random_model(3, symbol=[None] * 3, number=["gaussian"])
    data = {"symbol": ["x1", None, "x1", None], "number": [0.5, 0.5, None, None]}
    both, number, symbol, neither = hmm.log_emissions(model, data)
    np.testing.assert_allclose(symbol, np.log(model.channels["symbol"].weights)[:, 1])
    np.testing.assert_allclose(both, number + symbol)
    np.testing.assert_allclose(neither, 0, atol=1e-15)
    belief, totals = hmm.forward(model, data)
    assert totals[3] == pytest.approx(totals[2], abs=1e-14)
    np.testing.assert_allclose(belief[3], belief[2] @ model.transition)


def test_symbols_can_be_given_in_any_usual_form():
    model = random_model(2, x=[None] * 3)
    expected = hmm.log_emissions(model, [2, 0, -1])
    for form in ["x2", "x0", None], ["x2", 0, -1], [2.0, 0.0, np.nan], np.int8([[2], [0], [-1]]):
        assert (hmm.log_emissions(model, form) == expected).all()


@pytest.mark.parametrize("family", SCALAR_FAMILIES)
def test_samples_follow_the_cdf_and_the_mean(family):
    rng = np.random.default_rng(1)
    density = random_density(family, rng)
    draws = density.sample(rng, 40_000)
    points = np.append(np.quantile(draws, [0.2, 0.5, 0.9]), [-1, 0])
    np.testing.assert_allclose(density.cdf(points), (draws <= points[:, None]).mean(1), atol=0.01)
    assert density.mean == pytest.approx(draws.mean(), abs=4 * stats.sem(draws))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((["x0", "typo"], [1, 1]), "channel 'x': 'typo' is not one of x0, x1"),
        (([0, 2], [1, 1]), "index 1 has a code outside -1 to 1"),
        (([0, -2], [1, 1]), "index 1 has a code outside"),
        (([0, 0.5], [1, 1]), "0.5 is not one of"),
        (([1, 0], [-1, -1]), "index 1 is negative, under a gamma density"),
        (([0, 1], [1, np.inf]), "index 1 is infinite"),
        (([0, 1], [1]), "2 symbols, but 1 values"),
        (([[0, 1], [1, 1]], [1, 1]), "give several sequences with `lengths`"),
        ([0, 1], r"give a tuple \(symbols, values\)"),
        ({"y": [0]}, "no channel 'y'"),
    ],
)
def test_bad_observations_are_refused_with_their_place(given, message):
    with pytest.raises(InputError, match=message):
        hmm.forward(random_model(2, x=["gamma", "gaussian"]), given)


def test_part_of_a_vector_is_refused():
    with pytest.raises(InputError, match="index 1 lacks part of its vector"):
        hmm.forward(random_model(2, x=["multivariate"]), [[1, 2], [1, np.nan]])


@pytest.mark.parametrize("lengths", [[1, 1], [4, -1], [1.5, 1.5], [[3]], [2**62] * 4 + [3]])
def test_lengths_must_cover_the_observations(lengths):
    with pytest.raises(InputError, match="lengths"):
        hmm.forward(random_model(2, x=[None] * 2), [0, 1, 0], lengths)
