"""The method of Yue, Han and He, on simulated teams whose true model is known."""

import json
from pathlib import Path

import polars as pl
import pytest

from stream_hmm.config.loading import load_config
from stream_hmm.config.monitors import monitor_factory
from stream_hmm.custom.sequences import read_sequences
from stream_hmm.errors import InputError
from stream_hmm.hmm import log_likelihood
from stream_hmm.studies.folder import write_study
from stream_hmm.studies.inputs import reading_config
from stream_hmm.studies.outcomes import search_outcomes
from stream_hmm.studies.simulated_teams import simulate_teams
from stream_hmm.studies.study import run_study
from stream_hmm.studies.teams import member_views
from tests.custom.logs import event, frame
from tests.stream.contract import parse, run

FILE = Path(__file__).parents[2] / "configs" / "study-collaborative.toml"
CONFIG = load_config(FILE)


def studied(planted, **study):
    config = load_config(FILE, settings={"restarts": 16}, study=study)
    log = simulate_teams(18, seed=1, planted=planted)
    return run_study(config, frame(reading_config(config).settings, log.to_dicts()))


def significant(part, table):
    return [row for row in part.tables[table].rows if row["significant"]]


@pytest.fixture(scope="module")
def study():
    return studied(planted=True, min_states=3, max_states=7)


def test_bic_finds_six_states_in_teams_and_four_alone(study):
    together, alone = study.parts
    assert together.model.hmm.states == ("Q", "V", "S", "Wm+T+Cs", "Ws+Wp", "Cs+Cp")
    assert alone.model.hmm.states == ("Q", "V", "S", "Ws+T")
    assert "simulated" in study.notes[0]


def test_the_planted_difference_is_found_and_no_other(study):
    together, alone = study.parts
    found = {
        row["transition"]: row["difference"] for row in significant(together, "differences-task")
    }
    assert found == pytest.approx({"V → S": 0.2, "V → Cs+Cp": -0.2}, abs=0.06)
    assert len(alone.tables["differences-task"].rows) > 10
    assert not significant(alone, "differences-task")


def test_the_planted_link_to_satisfaction_is_found(study):
    links = [
        row for row in significant(study.parts[0], "links") if row["outcome"] == "satisfaction"
    ]
    assert links[0]["transition"] == "Wm+T+Cs → Q"
    assert links[0]["slope"] > 0


def test_no_difference_is_found_where_none_was_planted():
    together, _ = studied(planted=False, min_states=6, max_states=6, outcomes=[]).parts
    assert sum(row["p"] is not None for row in together.tables["differences-task"].rows) > 20
    assert not significant(together, "differences-task")


def test_the_written_monitor_scores_the_derived_log_as_the_study_did(study, tmp_path):
    config = load_config(write_study(study, tmp_path)[0])
    lines = (tmp_path / "events.jsonl").read_text().splitlines()
    team = [e for e in map(json.loads, lines) if e["session_id"].startswith("simulated-1-T1/")]
    monitor = monitor_factory(config)()
    events = monitor.schema.frame(team, labels=True)
    closed = [
        o["log_likelihood"] for o in parse(run(monitor, events)) if o["type"] == "custom.closed"
    ]
    sequences = read_sequences(events, CONFIG.settings)
    offline = log_likelihood(study.parts[0].model.hmm, sequences.codes, sequences.lengths)
    assert len(closed) == 2
    assert sorted(closed) == pytest.approx(sorted(offline))


ACTS = {
    "view": ("select", "result"),
    "save": ("capture", "result"),
    "open": ("select", "saved item"),
    "say": ("communicate", "message"),
}


def team_log(*acts):
    rows = [
        event(at, None, session, user=user, method=ACTS[act][0], object=ACTS[act][1], **fields)
        for at, (session, user, act, fields) in enumerate(acts)
    ]
    events = frame(reading_config(CONFIG).settings, rows)
    return member_views(events, CONFIG.settings, CONFIG.study, CONFIG.study.team_log)


def test_each_member_sees_the_one_log_from_their_own_side():
    views = team_log(
        ("s", "ann", "save", {"item": "x"}),
        ("s", "bob", "open", {"item": "x"}),
        ("s", "ann", "open", {"item": "x"}),
        ("s", "ann", "say", {"satisfaction": 7}),
        ("s", "cy", "open", {"item": "y"}),
        ("s", "bob", "save", {"item": "x"}),
        ("s", "bob", "open", {"item": "x"}),
        ("s", "cy", "say", {"source": "partner"}),
        ("t", "dee", "open", {"item": "x"}),
    )
    sequences = read_sequences(views, CONFIG.settings)
    seen = {
        name: [sequences.symbols[code] for code in sequences.having("session_id", name).codes]
        for name in sequences.sessions["session_id"]
    }
    assert seen == {
        "s/ann": ["S", "Ws", "Cs"],
        "s/bob": ["Wp", "Cp", "S", "Ws"],
        "s/cy": ["Cp", "Cp"],
    }
    assert sequences.sessions["satisfaction"].to_list() == [7, None, None]
    assert set(sequences.participants) == {"ann + bob + cy"}


def test_a_team_log_needs_users():
    with pytest.raises(InputError, match="1 events of the team log have no user"):
        team_log(("s", None, "say", {}))


def test_precision_recall_and_discovery_follow_equations_2_to_4():
    saved = {"a1": "xyz", "a2": "z", "b": "xy", "c": "x", "d": ""}
    acts = [(user[0], user, "save", {"item": page}) for user in saved for page in saved[user]]
    acts += [("d", "d", "view", {"item": "x"}), ("e", "e", "save", {"item": "z", "task": "other"})]
    measures = search_outcomes(team_log(*acts), CONFIG.settings, CONFIG.study, "S")
    # x is saved by three teams and seen by four, y by two and two; z is one team's in each task.
    x, y = (3 - 1) / (4 - 1) ** 2, (2 - 1) / (2 - 1) ** 2
    assert measures.select(pl.exclude("session_id")).rows() == [
        pytest.approx(row)
        for row in [
            (2 / 3, 1, x + y),
            (0, 0, 0),
            (1, 1, x + y),
            (1, 1 / 2, x),
            (None, 0, 0),
            (0, None, 0),
        ]
    ]
