import numpy as np
import pytest

from stream_hmm import hmm
from stream_hmm.errors import InputError
from tests.hmm.oracle import random_model

MODEL = random_model(9, action=["gamma", "gaussian mixture", None], stance=[None] * 3)


def test_ten_thousand_single_updates_equal_the_batch_pass():
    model = random_model(8, x=[None] * 4)
    symbols, online = hmm.sample(model, 10_000).observations["x"], hmm.OnlineFilter(model)
    totals = [online.update("key", f"x{code}") for code in symbols]
    expected = hmm.forward(model, symbols)
    np.testing.assert_allclose(totals, expected.log_likelihood, rtol=1e-12)
    np.testing.assert_allclose(online.belief("key"), expected.belief[-1])
    assert (len(online), online.log_likelihood("key")) == (1, totals[-1])


@pytest.mark.parametrize("size", [1, 7, 300])
def test_interleaved_keys_give_the_same_bits_in_any_batches(size):
    data = hmm.sample(MODEL, 300).observations
    (actions, values), stances = data["action"], data["stance"]
    values, keys = np.abs(values), np.random.default_rng(0).integers(40, size=300)
    actions[::11] = stances[::13] = hmm.MISSING

    def part(rows):
        return {"action": (actions[rows], values[rows]), "stance": stances[rows]}

    single, batched = hmm.OnlineFilter(MODEL), hmm.OnlineFilter(MODEL)
    totals = [single.update(key, part(t)) for t, key in enumerate(keys)]
    batches = [slice(t, t + size) for t in range(0, 300, size)]
    results = [batched.update_many(keys[rows], part(rows)) for rows in batches]
    assert np.concatenate([result.log_likelihood for result in results]).tolist() == totals
    for key in single:
        assert (single.belief(key) == batched.belief(key)).all()
        alone = hmm.forward(MODEL, part(keys == key))
        np.testing.assert_allclose(single.belief(key), alone.belief[-1])


def test_one_observation_can_be_a_set_a_vector_or_absent():
    model = random_model(2, x=[None] * 3, v=["multivariate"])
    online = hmm.OnlineFilter(model)
    events = [{"x": {"x0", "x2"}, "v": [1, 2]}, {"x": "x1"}, {}]
    batch = {"x": [{"x0", "x2"}, "x1", None], "v": [[1, 2], [None, None], [None, None]]}
    totals = [online.update(0, event) for event in events]
    np.testing.assert_allclose(totals, hmm.forward(model, batch).log_likelihood)


def test_a_forgotten_key_starts_afresh_and_leaves_the_others_alone():
    online, event = hmm.OnlineFilter(MODEL), {"stance": "x0"}
    first = online.update("a", event)
    online.update("b", event)
    second = online.update("b", event)
    online.forget("a")
    assert "a" not in online
    assert [online.update(key, event) for key in "cac"] == [first, first, second]
    assert online.log_likelihood("b") == second


@pytest.mark.parametrize(
    "event",
    [
        {"stance": "typo"},
        {"action": ("x0", -1)},
        {"action": ("x0", "soon")},
        {"action": "x0"},
        "x0",
    ],
)
def test_a_bad_observation_changes_nothing(event):
    online = hmm.OnlineFilter(MODEL)
    with pytest.raises(InputError):
        online.update("key", event)
    assert len(online) == 0
