import subprocess
import sys
import tomllib

import numpy as np
import pytest
from pydantic import ValidationError

from stream_hmm import hmm
from stream_hmm.errors import InputError
from tests.hmm.oracle import FAMILIES, random_model

WRITTEN = """
states = ["calm", "busy"]
start = [1, 0]
transition = [[0.9, 0.1], [0.0, 1.0]]

[channels.action]
symbols = ["10", "10.0"]
weights = [[1.0, 0.0], [0.3, 0.7]]
densities."10.0" = { family = "gamma", shape = 2, rate = 0.1 }

[channels.gap]
densities.value = [{ family = "exponential", rate = 1 }, { family = "exponential", rate = 3 }]
"""


def written(old="", new=""):
    return hmm.HMM.model_validate(tomllib.loads(WRITTEN.replace(old, new)))


@pytest.mark.parametrize("model", [written(), random_model(3, x=[*FAMILIES, None])])
def test_a_saved_model_scores_the_same_to_the_bit(model):
    data = hmm.sample(model, 200).observations
    scores = hmm.forward(model, data).log_likelihood
    loaded = hmm.HMM.model_validate_json(model.model_dump_json())
    assert loaded == model
    assert hmm.forward(loaded, data).log_likelihood.tobytes() == scores.tobytes()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[0.0, 1.0]", "[0.0, 0.9]", r"transition row 2 \(state 'busy'\) sums to 0.9,"),
        ("[0.3, 0.7]", "[0.3, 0.6]", r"channel 'action': weights row 2 \(state 'busy'\) sums"),
        ("[0.9, 0.1]", "[1.1, -0.1]", "row 1 .* negative entry -0.1"),
        ("start = [1, 0]", "start = [1]", "start has 1 entries, not 2"),
        ("start = [1, 0]", "start = [nan, 0]", "finite"),
        (", [0.0, 1.0]]", "]", "transition has 1 rows for 2 states"),
        ('"busy"', '"calm"', "state 'calm' is listed 2 times"),
        ('densities."10.0"', "densities.ten", "'ten', which is not among the symbols"),
        ('"exponential", rate = 3', '"gamma", rate = 3', "must have one family"),
        ("rate = 3", "rate = 0", "greater than 0"),
        ("shape = 2", "scale = 2", "scale"),
        ("states =", "version = 2\nstates =", "version"),
    ],
)
def test_a_mistake_is_named(old, new, message):
    with pytest.raises(ValidationError, match=message):
        written(old, new)


def test_free_parameters_leave_out_zeros_and_unused_densities():
    transitions, weights, gamma, rates = 1, 1, 2, 2
    assert written().n_parameters == transitions + weights + gamma + rates
    assert hmm.template(4, {"x": hmm.Spaces(list("abc"))}).n_parameters == 3 + 4 * 3 + 4 * 2


def test_a_changed_copy_does_not_keep_the_arrays_of_the_original():
    model = written()
    model.arrays()
    for copy in model.replace(start=[0, 1]), model.model_copy(update={"start": (0.0, 1.0)}):
        assert copy.arrays().start.tolist() == [0, 1]
    assert model == written()


def test_reordering_moves_names_with_their_states():
    model = random_model(3, x=["gamma", None])
    moved, data = model.reordered([2, 0, 1]), hmm.sample(model, 20).observations
    assert moved.states == ("s2", "s0", "s1")
    np.testing.assert_allclose(hmm.smooth(moved, data), hmm.smooth(model, data)[:, [2, 0, 1]])


def test_topologies():
    assert (hmm.left_to_right(3) == np.triu(hmm.ergodic(3))).all()
    assert hmm.left_to_right(3, max_jump=1).tolist() == [[1, 1, 0], [0, 1, 1], [0, 0, 1]]
    assert hmm.semi_bakis([1, 2, 1]).sum(axis=1).tolist() == [3, 3, 3, 1]


def test_a_template_refuses_a_row_that_allows_nothing():
    with pytest.raises(InputError, match="channel 'x': row 2 allows nothing"):
        hmm.template(2, {"x": hmm.Spaces(["a", "b"], allowed=[[1, 1], [0, 0]])})


def test_importing_the_library_loads_nothing_heavy():
    check = "import sys, stream_hmm.hmm; print({'joblib', 'scipy.special'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
