import math
from itertools import pairwise, product

import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy import stats

from stream_hmm import hmm
from stream_hmm.custom.model import CustomModel
from stream_hmm.custom.monitor import CustomMonitor
from stream_hmm.custom.outputs import CustomOutput
from stream_hmm.custom.sequences import read_sequences
from stream_hmm.custom.settings import CustomSettings, Reading
from stream_hmm.custom.training import log_likelihoods
from stream_hmm.errors import InputError
from tests.custom.logs import SYMBOLS, chain, event, frame, two_classes, untidy_log
from tests.stream.contract import check_contract, moved, parse, run

READINGS = [
    {},
    {"repeats": "collapse"},
    {"repeats": "collapse", "start_at": "b", "min_duration_s": 0.5},
]


def said(monitor, events, output_type):
    outputs = parse(run(monitor, monitor.schema.frame(events)))
    return [output for output in outputs if output["type"] == output_type]


def models(reading):
    plain = CustomModel(hmm=chain(), reading=Reading(**reading))
    return plain, two_classes().model_copy(update={"reading": plain.reading})


def sum_over_paths(model, symbols, durations, pupils):
    """The joint probability of the observations and each last state."""
    action, pupil = model.channels.values()
    joint = np.zeros(2)
    for path in product(range(2), repeat=len(symbols)):
        p = model.start[path[0]] * math.prod(model.transition[i][j] for i, j in pairwise(path))
        for state, symbol, duration, size in zip(path, symbols, durations, pupils, strict=True):
            p *= action.weights[state][SYMBOLS.index(symbol)]
            if duration is not None:
                density = action.densities[symbol][state]
                p *= stats.lognorm.pdf(duration, density.sigma, scale=math.exp(density.mu))
            if size is not None:
                p *= stats.norm.pdf(size, pupil.densities["value"][state].mean)
        joint[path[-1]] += p
    return joint


SESSION = [
    event(0, "a", pupil=3.1),
    event(2, "c", duration=0.7),
    event(5, "b", pupil=4.5),
    event(9, "c"),
]
KNOWN = ("acbc", [2, 0.7, 4, None], [3.1, None, 4.5, None])


def test_an_estimate_is_the_sum_over_all_paths():
    model = chain()
    last = said(CustomMonitor(CustomModel(hmm=model)), SESSION, "custom.estimate")[-1]
    joint = sum_over_paths(model, *KNOWN)
    assert last["log_likelihood"] == pytest.approx(math.log(joint.sum()), abs=1e-6)
    assert list(last["p_state"].values()) == pytest.approx(joint / joint.sum(), abs=1e-6)
    for symbol in SYMBOLS:
        longer = sum_over_paths(model, KNOWN[0] + symbol, [*KNOWN[1], None], [*KNOWN[2], None])
        assert last["p_next"][symbol] == pytest.approx(longer.sum() / joint.sum(), abs=1e-6)
    assert last["next_action"] == max(last["p_next"], key=last["p_next"].get)


def test_class_probabilities_follow_bayes_rule():
    model = two_classes()
    monitor = CustomMonitor(model)
    outputs = monitor.process_many(SESSION)
    last = outputs.frame("custom.score").row(-1, named=True)
    joint = np.array(
        [c.share * sum_over_paths(c.hmm, *KNOWN).sum() for c in model.classes.values()]
    )
    assert list(last["p_label"].values()) == pytest.approx(joint / joint.sum(), abs=1e-6)
    assert outputs.surprise.sum() == pytest.approx(-math.log(joint.sum()))


@pytest.mark.parametrize("reading", READINGS)
def test_the_rules_of_the_stream_hold(reading):
    for model in models(reading):
        check_contract(lambda model=model: CustomMonitor(model), untidy_log(60))


@pytest.mark.parametrize("reading", READINGS)
def test_live_sessions_score_as_they_do_in_training(reading):
    settings = CustomSettings(symbols=SYMBOLS, numbers={"pupil": "gaussian"}, **reading)
    model, _ = models(reading)
    sequences = read_sequences(frame(settings, untidy_log()), settings)
    closed = said(CustomMonitor(model, settings), untidy_log(), "custom.closed")
    live = sorted(c["log_likelihood"] for c in closed if c["observations"])
    assert len(live) > 4
    assert live == pytest.approx(sorted(log_likelihoods(model, sequences)[:, 0]), abs=1e-6)


def test_outputs_fit_their_declared_types():
    outputs = [
        output
        for monitor in map(CustomMonitor, models({"start_at": "b"}))
        for output in parse(run(monitor, monitor.schema.frame([*untidy_log(), event(9000, "a")])))
    ]
    assert len({output["type"] for output in outputs}) == 5
    assert TypeAdapter(list[CustomOutput]).validate_python(outputs, strict=True) == outputs


def test_alerts_are_the_changes_of_state():
    model = CustomModel(hmm=chain(durations=False, pupil=False))
    monitor = CustomMonitor(model, CustomSettings(emit="alerts"))
    outputs = monitor.process_many([event(t, action) for t, action in enumerate("aaccca")])
    assert [(o["type"], o["n"], o["state"]) for o in outputs] == [
        ("custom.state_change", 3, "late"),
        ("custom.state_change", 6, "early"),
    ]


def test_a_collapsed_symbol_is_not_foreseen_again():
    model, _ = models({"repeats": "collapse"})
    outputs = said(CustomMonitor(model), [event(0, "a"), event(1, "a")], "custom.estimate")
    (only,) = outputs
    assert only["p_next"]["a"] == 0
    assert sum(only["p_next"].values()) == pytest.approx(1, abs=1e-5)


def test_what_the_model_rules_out_leaves_the_score_finite():
    action = hmm.Channel(symbols=SYMBOLS, weights=[[1, 0, 0], [0, 1, 0]])
    strict = chain().replace(channels=chain().channels | {"action": action})
    events = [event(0, "a"), event(1, "c"), event(2, "b", pupil=1e300), event(3, "b")]
    estimates = said(CustomMonitor(CustomModel(hmm=strict)), events, "custom.estimate")
    assert all(math.isfinite(estimate["log_likelihood"]) for estimate in estimates)
    assert estimates[1]["log_likelihood"] < estimates[0]["log_likelihood"] - 20
    assert estimates[-1]["p_state"] == {"early": 0, "late": 1}


def test_a_started_session_stays_started_under_a_new_model():
    reading = Reading(start_at="b")
    old = CustomMonitor(CustomModel(hmm=chain(0.8), reading=reading))
    old.process_one(event(0, "b"))
    new = moved(old, CustomMonitor(CustomModel(hmm=chain(0.7), reading=reading)))
    (estimate,) = new.process_one(event(1, "a"))
    assert estimate["n"] == 2
    assert estimate["log_likelihood"] == pytest.approx(math.log(0.9 * 0.7 + 0.1 * 0.1), abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"numbers": {"pupil": "gaussian"}, "repeats": "collapse"}, "trained with repeats"),
        ({"numbers": {"pupil": "gaussian"}, "symbols": ["a", "z"]}, "no symbol 'z'"),
        ({}, "reads the field 'pupil'"),
    ],
)
def test_settings_that_contradict_the_model_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        CustomMonitor(CustomModel(hmm=chain()), CustomSettings(**settings))


def test_a_saved_model_is_the_same_model(tmp_path):
    two_classes().save(tmp_path / "model.json")
    assert CustomModel.load(tmp_path / "model.json").fingerprint == two_classes().fingerprint
