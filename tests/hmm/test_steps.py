import numba
import numpy as np
import pytest
from scipy.special import logsumexp

from stream_hmm import hmm
from stream_hmm.hmm import absorb_symbol, absorb_value, predict
from stream_hmm.hmm.steps import scale_down
from tests.hmm.oracle import random_model


@numba.njit(error_model="numpy")
def absorb_values_late(belief, transition, table, symbols, values):
    """As a search monitor does: an action's duration is known only at the next action."""
    scratch = np.empty_like(belief)
    total = absorb_symbol(belief, table, symbols[0])
    for t in range(1, len(symbols)):
        total += absorb_value(belief, table, symbols[t - 1], values[t - 1], scratch)
        predict(belief, transition, scratch)
        total += absorb_symbol(belief, table, symbols[t])
    return total


@pytest.mark.parametrize("n", [3, 8, 11])
def test_a_kernel_can_absorb_a_value_later_than_its_symbol(n):
    model = random_model(n, x=["lognormal", "gaussian mixture", None])
    symbols, values = hmm.sample(model, 200).observations["x"]
    values[-1] = np.nan
    start, transition, _, (table,) = model.arrays()
    belief, expected = start.copy(), hmm.forward(model, (symbols, values))
    total = absorb_values_late(belief, transition, table, symbols, values)
    assert total == pytest.approx(expected.log_likelihood[-1], rel=1e-12)
    np.testing.assert_allclose(belief, expected.belief[-1])


def test_steps_take_a_rectangular_block_in_any_layout():
    rng = np.random.default_rng(0)
    belief, matrix = rng.dirichlet(np.ones(3)), rng.random((20, 20))
    out, pointers = np.empty(9), np.empty(9, np.int64)
    for block in matrix[:3, :9].copy(), matrix[2:5, 1:19:2]:
        hmm.predict_into(out, belief, block)
        np.testing.assert_allclose(out, belief @ block)
        hmm.viterbi_into(out, belief, block, pointers)
        assert (out == (belief[:, None] + block).max(axis=0)).all()
        assert (pointers == (belief[:, None] + block).argmax(axis=0)).all()


def test_the_viterbi_step_runs_online():
    model = random_model(9, x=["gaussian"])
    values, arrays = hmm.sample(model, 30).observations["x"], model.arrays()
    scores, pointers = np.log(arrays.start), np.empty(9, np.int64)
    for t, row in enumerate(hmm.log_emissions(model, values)):
        if t:
            hmm.viterbi_step(scores, arrays.log_transition, pointers, np.empty(9))
        scores += row
    path, (best,) = hmm.viterbi(model, values)
    assert (scores.max(), pointers[path[-1]]) == (best, path[-2])


def test_the_vectorised_exponential_is_accurate_to_rounding():
    logs = np.append(np.random.default_rng(0).uniform(-230, 0, 7998), [0, -np.inf])
    row = logs.copy()
    assert scale_down(row) == 0
    np.testing.assert_allclose(row, np.exp(logs), rtol=5e-16)


@pytest.mark.parametrize("depth", [1, 200, 231, 800, 1e9])
def test_absorb_is_exact_at_any_depth(depth):
    rows = -depth * np.random.default_rng(0).random((4, 8))
    belief = np.full(8, 1 / 8)
    total = sum(hmm.absorb(belief, row.copy()) for row in rows)
    assert total == pytest.approx(logsumexp(rows.sum(axis=0), b=1 / 8), rel=1e-12)
