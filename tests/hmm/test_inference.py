import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from stream_hmm import hmm
from stream_hmm.errors import InputError
from stream_hmm.hmm import groups
from tests.hmm import oracle
from tests.hmm.oracle import continuous, random_model


@settings(max_examples=60)
@given(
    n=st.sampled_from([1, 2, 3, 8, 9]),
    seed=st.integers(0, 1000),
    one_way=st.booleans(),
    values=st.lists(st.floats(-3, 3) | st.floats(-300, 300), min_size=1, max_size=4),
)
def test_inference_equals_the_sum_over_all_paths(n, seed, one_way, values):
    model = random_model(n, seed, hmm.left_to_right(n, 1) if one_way else 1, x=["gaussian"])
    logs = hmm.log_emissions(model, values)
    belief, totals = hmm.forward(model, values)
    for t in range(len(values)):
        assert totals[t] == pytest.approx(logsumexp(oracle.all_paths(model, logs[: t + 1])[1]))
        np.testing.assert_allclose(belief[t], oracle.posterior(model, logs[: t + 1])[t], atol=1e-9)
    np.testing.assert_allclose(hmm.smooth(model, values), oracle.posterior(model, logs), atol=1e-9)

    paths, scores = oracle.all_paths(model, logs)
    path, (score,) = hmm.viterbi(model, values)
    assert score == pytest.approx(scores.max())
    assert scores[(paths == path).all(axis=1)] == pytest.approx(scores.max())

    moves = np.zeros((n, n))
    shares = 2.5 * np.exp(scores - logsumexp(scores))
    np.add.at(moves, (paths[:, :-1], paths[:, 1:]), shares[:, None])
    counts = hmm.expected_counts(model.start, model.transition, logs, weights=[2.5])
    np.testing.assert_allclose(counts.transitions, moves, atol=1e-8)
    np.testing.assert_allclose(counts.starts, np.bincount(paths[:, 0], shares, n), atol=1e-8)


@pytest.mark.parametrize("n", [3, 8, 19])
@pytest.mark.parametrize("families", [[None] * 5, ["multivariate"]])
def test_inference_agrees_with_hmmlearn(n, families):
    model, lengths = random_model(n, x=families), [1, 2, 500, 40]
    data, channel = hmm.sample(model, lengths).observations["x"], model.channels["x"]
    if channel.densities:
        peer = GaussianHMM(n, covariance_type="full")
        peer.means_ = np.array([density.mean for density in channel.densities["x0"]])
        peer.covars_ = np.array([density.covariance for density in channel.densities["x0"]])
    else:
        peer = CategoricalHMM(n)
        peer.emissionprob_ = np.array(channel.weights)
    peer.startprob_, peer.transmat_ = np.array(model.start), np.array(model.transition)
    table = data.reshape(len(data), -1)
    total, posterior = peer.score_samples(table, lengths)
    assert hmm.log_likelihood(model, data, lengths).sum() == pytest.approx(total, rel=1e-12)
    np.testing.assert_allclose(hmm.smooth(model, data, lengths), posterior, atol=1e-10)
    score, path = peer.decode(table, lengths)
    decoded = hmm.viterbi(model, data, lengths)
    assert decoded.log_probability.sum() == pytest.approx(score, rel=1e-12)
    assert (decoded.path == path).mean() > 0.98  # Paths of discrete models can tie.


def test_a_suffix_does_not_change_the_prefix():
    model = random_model(9, x=["gamma", "gaussian mixture", None])
    symbols, values = hmm.sample(model, 60).observations["x"]
    symbols[50] = hmm.MISSING
    whole, prefix = (hmm.forward(model, (symbols[:t], values[:t])) for t in (60, 25))
    assert (whole.belief[:25] == prefix.belief).all()
    assert (whole.log_likelihood[:25] == prefix.log_likelihood).all()


def test_the_largest_emission_may_belong_to_an_unreachable_state():
    model = continuous([hmm.Gaussian(mean=0), hmm.Gaussian(mean=100)], start=[1, 0])
    belief, total = hmm.forward(model, [100])
    assert total[0] == pytest.approx(-5000.9189, abs=1e-4)
    assert belief.tolist() == [[1, 0]]


def test_a_belief_sums_to_one_after_any_outlier():
    densities = [hmm.Gaussian(), hmm.Gaussian(), hmm.Gaussian(variance=100)]
    model = continuous(densities, start=[0.5, 0.5, 0])
    np.testing.assert_allclose(hmm.forward(model, [1e12]).belief, [[0.5, 0.5, 0]])


def test_events_after_a_gap_of_a_month_still_move_the_belief():
    model = continuous([hmm.Exponential(rate=1), hmm.Exponential(rate=0.01)])
    belief, totals = hmm.forward(model, [30 * 86400, 0.1, 0.1])
    assert np.isfinite(totals).all()
    assert belief[0, 1] == 1
    assert belief[2, 0] > 0.99


def test_a_state_far_below_underflow_comes_back_exactly():
    model = continuous([hmm.Gaussian(mean=0), hmm.Gaussian(mean=10)], transition=np.eye(2))
    values = [0.0] * 1000 + [10.0] * 1000
    belief, totals = hmm.forward(model, values)
    assert belief[999, 1] < 1e-100
    np.testing.assert_allclose(belief[-1], 0.5)
    np.testing.assert_allclose(hmm.smooth(model, values), 0.5)
    assert totals[-1] == pytest.approx(-50_000 - 1000 * np.log(2 * np.pi))


def test_long_sequences_that_pass_in_and_out_of_faintness_agree_with_logarithms():
    model = random_model(8, mask=hmm.semi_bakis([3, 3, 2]), x=["gaussian"])
    rng = np.random.default_rng(0)
    values = rng.normal(size=1500) * np.where(rng.random(1500) < 0.02, 40, 1)
    log_transition, scores = model.arrays().log_transition, [np.log(model.start)]
    for row in hmm.log_emissions(model, values):
        prior = logsumexp(scores[-1][:, None] + log_transition, axis=0)
        scores.append(row + (prior if len(scores) > 1 else scores[0]))
    totals = logsumexp(scores[1:], axis=1)
    belief, running = hmm.forward(model, values)
    np.testing.assert_allclose(running, totals, rtol=1e-12)
    np.testing.assert_allclose(belief, np.exp(scores[1:] - totals[:, None]), atol=1e-9)
    assert hmm.log_likelihood(model, values)[0] == pytest.approx(totals[-1], rel=1e-12)


def test_a_narrow_density_gives_a_positive_log_likelihood():
    model = continuous([hmm.Gaussian(variance=1e-6)])
    assert hmm.log_likelihood(model, [0.0])[0] == pytest.approx(-0.5 * np.log(2e-6 * np.pi))


def test_an_impossible_observation_scores_minus_infinity_and_is_named():
    spaces = hmm.Spaces(["a", "b"], allowed=np.eye(2))
    model, data = hmm.template(2, {"x": spaces}, transition=hmm.left_to_right(2)), list("abab")
    belief, totals = hmm.forward(model, data)
    assert np.isneginf(totals).tolist() == [False, False, True, True]
    assert belief[2].tolist() == [0, 1]
    for decode in hmm.smooth, hmm.viterbi:
        with pytest.raises(InputError, match="rule out the observation at index 2"):
            decode(model, data)


@pytest.mark.parametrize("families", [[None] * 2, ["gaussian"]])
def test_sequences_may_be_empty(families):
    model = random_model(2, x=families)
    (alone,) = hmm.log_likelihood(model, [1, 0])
    assert hmm.log_likelihood(model, [1, 0], [0, 2, 0]).tolist() == [0, alone, 0]
    assert hmm.smooth(model, []).shape == (0, 2)
    assert hmm.viterbi(model, []).log_probability.tolist() == [0]


def test_samples_are_seeded_and_follow_the_chain():
    model = random_model(3, mask=hmm.left_to_right(3), x=[None] * 2)
    states = hmm.sample(model, [2] * 30_000, seed=4).states
    assert (states == hmm.sample(model, [2] * 30_000, seed=4).states).all()
    pairs = np.bincount(3 * states[::2] + states[1::2], minlength=9).reshape(3, 3) / 30_000
    np.testing.assert_allclose(pairs, np.diag(model.start) @ model.transition, atol=0.01)
    assert not np.tril(pairs, -1).any()


@pytest.mark.parametrize("families", [[None] * 3, ["gaussian"]])
@pytest.mark.parametrize("infer", [hmm.log_likelihood, hmm.smooth, hmm.forward])
def test_sharing_sequences_among_cores_changes_no_result(monkeypatch, families, infer):
    model, lengths = random_model(5, x=families), [0, 3, 1, 40, 0, 0, 7, 2, 9, 0]
    data = hmm.sample(model, lengths).observations
    together = infer(model, data, lengths)
    monkeypatch.setattr(groups, "GROUP_STEPS", 4)
    np.testing.assert_equal(infer(model, data, lengths), together)
