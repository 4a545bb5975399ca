import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from stream_hmm.errors import InputError
from stream_hmm.search.chain import expected_waits
from stream_hmm.search.events import SEARCH_SCHEMA
from stream_hmm.search.monitor import SearchMonitor
from stream_hmm.search.settings import SearchSettings
from stream_hmm.search.training import train
from tests.search.logs import click_log, exponential, phased_log, session, with_waits

QUICK = {"states_per_action": 1, "restarts": 1, "adapt": False}


def config(name, **changes):
    table = tomllib.loads((Path(__file__).parents[2] / f"configs/{name}.toml").read_text())[
        "search"
    ]
    return SearchSettings(**table | {"training": table.get("training", {}) | changes})


def estimates(model, events, settings=None):
    return SearchMonitor(model, settings).process_frame(events).frame("search.estimate")


def test_recovers_known_phases_and_is_calibrated_on_new_sessions(trained):
    (model, report), events = trained, with_waits(phased_log(300, seed=2))
    live, wait = estimates(model, events), events["wait_s"]
    assert (live["phase"] == events["phase"]).mean() > 0.96
    assert 0.76 < wait.is_between(live["eta_low_s"], live["eta_high_s"]).mean() < 0.84
    assert (wait <= live["eta_s"]).mean() == pytest.approx(0.5, abs=0.03)
    assert live["p_end"].mean() == pytest.approx(wait.is_null().mean(), abs=0.04)
    assert "do not support" not in " ".join(report.notes)


def test_says_when_there_is_only_one_phase():
    _, report = train(phased_log(80, change=0, noise=exponential), SearchSettings())
    assert "do not support more than one phase" in " ".join(report.notes)


def test_finding_names_the_quicker_phase_even_where_it_comes_first():
    backwards = phased_log(60).with_columns(-pl.col("timestamp")).reverse()
    in_order = {"returns": False, "restarts": 4}
    model, report = train(backwards, SearchSettings(training=QUICK | in_order))
    assert expected_waits(model)["finding"] < expected_waits(model)["searching"] / 2
    assert "Sessions begin in finding" in " ".join(report.notes)


def test_takes_any_phases_further_actions_and_a_cap_on_gaps():
    events = phased_log(40).with_columns(pl.col("action").replace("snippet", "hover"))
    training = QUICK | {"phases": ["lost", "warm", "hot"], "states_per_action": 2, "max_gap_s": 20}
    settings = SearchSettings(actions={"peek": "hover"}, training=training)
    model, _ = train(events, settings)
    waits = expected_waits(model)
    assert waits["lost"] >= waits["warm"] >= waits["hot"]
    assert (model.hmm.n_states, model.max_gap_s) == (3 * 4 * 2 + 1, 20)
    assert estimates(model, events, settings)["p_phase"].struct.fields == ["lost", "warm", "hot"]


@pytest.mark.parametrize(
    ("name", "durations", "states"),
    [("four", "none", 4), ("eight", "gaussian", 8), ("eight", "exponential", 8)],
)
def test_the_thesis_models_change_phase_once_and_only_after_a_mark(name, durations, states):
    events = phased_log(80)
    model, _ = train(events, config(f"thesis-{name}-state", durations=durations, restarts=1))
    assert model.hmm.n_states == states + 1
    moves = np.array(model.hmm.transition)[:-1, :-1]
    phase = np.array(model.state_phases[:-1])
    crossing = np.flatnonzero((moves * (phase[:, None] != phase)).any(axis=1))
    assert [model.hmm.states[state] for state in crossing] == ["mark@searching"]
    assert (estimates(model, events)["phase"] == events["phase"]).mean() > 0.85


def test_the_sowiport_preset_keeps_whole_timed_sessions_with_four_marks():
    marks = "snippet:2 mark:1 " * 4
    events = [
        *session("snippet query " + marks, "kept", duration=2),
        *session("query snippet mark", "few marks", duration=2),
        *session("query " + marks, "untimed"),
        *session(marks, "no query", duration=2),
    ]
    _, report = train(SEARCH_SCHEMA.frame(events).sort("timestamp"), config("sowiport"))
    assert "with 9 actions and 4 marks" in report.notes[0]


def test_a_log_with_no_marks_names_the_dwell_time_setting():
    with pytest.raises(InputError, match="mark_after_dwell_s"):
        train(click_log(50), SearchSettings())


def test_a_log_in_which_nothing_maps_names_its_actions_and_the_setting():
    with pytest.raises(InputError, match=r"tap \(2\).*\[search.actions\]"):
        train(SEARCH_SCHEMA.frame(session("tap tap")), SearchSettings())


@pytest.mark.parametrize(
    "script", ["query:0 mark:0", "mark mark", "query:5 abstract:5 mark:5 " * 9]
)
@pytest.mark.parametrize("sessions", [1, 3, 12])
def test_degenerate_logs_train_to_finite_estimates(script, sessions):
    events = SEARCH_SCHEMA.frame(e for i in range(sessions) for e in session(script, f"s{i}"))
    model, _ = train(events.sort("timestamp", maintain_order=True), SearchSettings())
    live = estimates(model, phased_log(3))
    assert np.isfinite(live["eta_low_s", "eta_high_s", "eta_mean_s", "p_end"].to_numpy()).all()


def test_the_same_log_gives_the_same_model():
    settings = SearchSettings(training={"states_per_action": 1, "restarts": 2})
    first, second = (train(phased_log(15), settings)[0] for _ in range(2))
    assert first.fingerprint == second.fingerprint
