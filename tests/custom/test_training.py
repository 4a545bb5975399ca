import numpy as np
import polars as pl
import pytest

from stream_hmm.custom.evaluation import evaluate
from stream_hmm.custom.settings import CustomSettings
from stream_hmm.custom.training import train
from stream_hmm.errors import InputError
from tests.custom.logs import chain, drawn_log, frame, untidy_log

STEADY, RESTLESS = (chain(stay, durations=False, pupil=False) for stay in (0.9, 0.1))
LOG = drawn_log(STEADY, 150)
LABELLED = drawn_log(STEADY, 40, label="steady") + drawn_log(
    RESTLESS, 20, prefix="r", label="restless"
)


def trained(log, **settings):
    settings = CustomSettings(**{"states": 2, "restarts": 8} | settings)
    return train(frame(settings, log), settings)


@pytest.mark.parametrize("seed", range(3))
def test_the_model_is_recovered_with_the_same_names_from_any_seed(seed):
    fitted = trained(LOG, seed=seed)[0].hmm
    assert fitted.states == ("a", "c")
    np.testing.assert_allclose(fitted.transition, STEADY.transition, atol=0.04)
    emissions = [model.channels["action"].weights for model in (fitted, STEADY)]
    np.testing.assert_allclose(*emissions, atol=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_given_names_go_to_states_in_the_order_in_which_they_occur(seed):
    fitted = trained(LOG, states=["first", "then"], seed=seed)[0].hmm
    assert fitted.start[0] > 0.8


def test_the_topology_keeps_its_zeros():
    states = {"x": {"emits": ["a", "b"], "next": ["x", "y"]}, "y": {}, "z": {}}
    fitted = trained(LOG, states=states, topology="left-to-right", start_at="a")[0].hmm
    assert (np.array(fitted.transition) > 0).tolist() == [[1, 1, 0], [0, 1, 1], [0, 0, 1]]
    assert fitted.start == (1, 0, 0)
    assert fitted.channels["action"].weights[0][2] == 0


def test_phases_are_not_returned_to():
    fitted = trained(LOG, states=4, topology="semi-bakis")[0].hmm
    assert [name.split("@")[1][0] for name in fitted.states] == ["1", "1", "2", "2"]
    assert not np.array(fitted.transition)[2:, :2].any()


def test_durations_and_numbers_are_fitted():
    model, _ = trained(untidy_log(600), states=1, duration="gamma", numbers={"pupil": "gaussian"})
    assert model.hmm.channels["pupil"].densities["value"][0].mean == pytest.approx(4, abs=0.2)
    assert model.hmm.channels["action"].densities["a"][0].family == "gamma"


def test_a_symbol_that_never_comes_is_possible_and_costs_no_parameters():
    model, report = trained(LOG, symbols=["a", "b", "c", "d"])
    assert all(row[3] > 0 for row in model.hmm.channels["action"].weights)
    assert "Never seen: d." in report.notes
    bic = trained(LOG)[1].tables["fit"].rows[0]["bic"]
    assert report.tables["fit"].rows[0]["bic"] == pytest.approx(bic, abs=1)


def test_labels_give_one_model_a_class_and_weights_count():
    settings = CustomSettings(states=2, restarts=8)
    events = frame(settings, LABELLED + drawn_log(STEADY, 3, prefix="x"))
    model, report = train(events, settings)
    assert model.shares == pytest.approx([1 / 3, 2 / 3])
    assert "Sessions left out for want of a label: 3." in report.notes
    weighted = events.with_columns(weight=pl.when(label="restless").then(2.0))
    assert train(weighted, settings)[0].shares == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"numbers": {"pupl": "gamma"}}, "no event has the field 'pupl'"),
        (
            {"states": {"x": {"emits": ["a", "b"]}}},
            r"rule out 'c' as observation \d+ of session 's0'",
        ),
    ],
)
def test_settings_that_the_log_contradicts_are_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        trained(LOG, **settings)


def test_the_cap_on_iterations_is_reported():
    assert "before it had converged" in trained(LOG, iterations=1)[1].notes[-1]


def evaluated(log):
    settings = CustomSettings(states=2, restarts=8, iterations=30)
    return evaluate(frame(settings, log), settings).as_json()


def test_evaluation_finds_real_classes_and_beats_the_baselines():
    report = evaluated(LABELLED)
    assert report["accuracy"][-1]["accuracy"] > 0.9
    assert report["accuracy"][-1]["accuracy_of_commonest"] == pytest.approx(2 / 3)
    assert report["classes"][-1]["f1_of_always"] == pytest.approx(0.8)
    model, pairs, commonest = report["next_action"]
    assert model["predictions"] == 60 * 39
    assert model["log_loss"] < min(pairs["log_loss"], commonest["log_loss"]) - 0.05


def test_evaluation_finds_nothing_in_labels_that_mean_nothing():
    log = drawn_log(STEADY, 60, label="x") + drawn_log(STEADY, 60, seed=1, prefix="r", label="y")
    assert evaluated(log)["classes"][-1]["auc"] == pytest.approx(0.5, abs=0.15)
