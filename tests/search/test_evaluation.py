import numpy as np
import polars as pl
import pytest

from stream_hmm.errors import InputError
from stream_hmm.search.evaluation import evaluate
from stream_hmm.search.events import SEARCH_SCHEMA
from stream_hmm.search.hindsight import thesis_methods
from stream_hmm.search.model import SearchModel
from stream_hmm.search.sessions import read_sessions
from stream_hmm.search.settings import SearchSettings
from tests.search.logs import click_log, phased_log, session, with_waits
from tests.search.other_logs import public_log

QUICK = {"folds": 2, "restarts": 1, "states_per_action": 1}


def by_method(report, table="time_to_mark"):
    return {row["method"]: row for row in report.tables[table].rows}


def test_beats_every_baseline_where_phases_and_paces_differ():
    events = phased_log(100, pace=0.5)
    report = evaluate(events, SearchSettings(training=QUICK))
    errors = {method: row["error"] for method, row in by_method(report).items()}
    assert errors["monitor"] < errors["without adaptation"] < errors["plain Markov chain"]
    assert errors["monitor"] < 0.9 * errors["per-action median"] < 0.9 * errors["global median"]
    assert by_method(report)["monitor"]["events"] == with_waits(events)["wait_s"].count()
    assert sum(row["events"] for row in report.tables["session_end_calibration"].rows) == len(
        events
    )


def test_stated_durations_cannot_leak():
    events, settings = phased_log(4), SearchSettings(training=QUICK)
    gap = (pl.col("timestamp").shift(-1) - pl.col("timestamp")).over("session_id") / 1e6
    assert evaluate(events.with_columns(duration=gap), settings) == evaluate(events, settings)


def test_a_user_is_in_one_fold_and_an_idle_session_is_cut():
    events = [
        event
        for i in range(20)
        for event in session("query mark:5000 query mark", f"s{i}", user=f"u{i // 2}")
    ]
    sessions, _ = read_sessions(SEARCH_SCHEMA.frame(events), SearchSettings())
    assert (sessions.count("user"), sessions.count("session")) == (10, 40)
    assert len(set(zip(sessions["user"], sessions.folds(5, seed=0), strict=True))) == 10


def test_one_session_cannot_be_evaluated():
    with pytest.raises(InputError, match="none can be held out"):
        evaluate(phased_log(1, end=0.005), SearchSettings())


def test_a_click_log_with_dwell_marks_is_calibrated():
    settings = SearchSettings(mark_after_dwell_s=30, actions={"abstract": "click"}, training=QUICK)
    report = evaluate(click_log(2500), settings)
    times, ends = by_method(report), by_method(report, "session_end")
    assert times["monitor"]["error"] < 1.01 * times["per-action median"]["error"]
    assert 0.76 < times["monitor"]["coverage"] < 0.92
    assert ends["monitor"]["brier"] < ends["per-action rate"]["brier"]
    assert ends["monitor"]["predicted"] == pytest.approx(ends["monitor"]["observed"], abs=0.02)


def test_the_thesis_methods_sum_the_durations_of_the_reading_before_each_mark():
    events = session("query snippet query snippet snippet abstract mark snippet")
    sessions, _ = read_sessions(SEARCH_SCHEMA.frame(events), SearchSettings())
    methods = thesis_methods(SearchModel.bundled("thesis-four-state"), sessions)
    assert np.flatnonzero(~np.isnan(methods["binary phase decision"])).tolist() == [3]
    assert methods["searching phase only"][3] == pytest.approx(2 * 2.5 + 36, rel=0.01)
    assert methods["finding phase only"][3] == pytest.approx(2 * 1.6 + 23, rel=0.03)
    assert methods["continuous phase decision"][3] == methods["searching phase only"][3]


def test_beats_the_per_action_median_on_a_public_log(shared_data):
    events = public_log(shared_data, "lisp")
    rows = by_method(evaluate(events, SearchSettings(training=QUICK)))
    assert rows["monitor"]["error"] < 0.94 * rows["per-action median"]["error"]
    assert 0.76 < rows["monitor"]["coverage"] < 0.84
