import json
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import precision_score, recall_score

from stream_hmm.cli import main
from stream_hmm.errors import InputError
from stream_hmm.runtime.feedback import AUDIT, CLOSED_FLAGGED, Scorecard, band
from stream_hmm.runtime.feedback_store import Origin, Verdict, VerdictStore
from tests.dashboard import said


def origin(p_rumour, model="m"):
    return Origin(model, band(p_rumour) if p_rumour >= 0.4 else AUDIT, p_rumour)


def moderated(seed, threads=20_000):
    """Calibrated scores, their truth, and moderators who favour the top of the queue."""
    rng = np.random.default_rng(seed)
    p_rumour = rng.beta(0.6, 2, threads)
    truth, flagged = rng.random(threads) < p_rumour, p_rumour >= 0.4
    chance = np.select([p_rumour >= 0.8, flagged], [0.9, 0.03], 0.01)
    scorecard = Scorecard()
    scorecard.census = Counter(origin(p)[:2] for p in p_rumour.tolist())
    for thread in np.flatnonzero(rng.random(threads) < chance):
        scorecard.update(Verdict(str(thread), bool(truth[thread]), None, origin(p_rumour[thread])))
    return scorecard, truth, flagged


def test_the_scores_are_those_of_all_threads_and_not_of_the_judged_ones():
    errors, covered = [], []
    for seed in range(20):
        scorecard, truth, flagged = moderated(seed)
        scores = scorecard.scores("m")
        real = {"precision": truth[flagged].mean(), "recall": flagged[truth].mean()}
        errors.append([scores[name] - value for name, value in real.items()])
        covered += [scores[f"{n}_low"] <= value <= scores[f"{n}_high"] for n, value in real.items()]
    assert np.abs(np.mean(errors, axis=0)).max() < 0.03
    assert 0.8 <= np.mean(covered) < 1


def test_the_exported_weights_give_the_same_scores():
    scorecard, _, flagged = moderated(0)
    labels = list(scorecard.labels())
    truth, weights = ([label[name] for label in labels] for name in ("is_rumour", "weight"))
    flags = [flagged[int(label["thread_id"])] for label in labels]
    scores = scorecard.scores("m")
    assert np.mean(weights) == pytest.approx(1, abs=1e-5)
    for name, oracle in (("precision", precision_score), ("recall", recall_score)):
        assert scores[name] == pytest.approx(oracle(truth, flags, sample_weight=weights), abs=1e-5)
    assert precision_score(truth, flags) > scores["precision"] + 0.15


def test_threads_that_are_still_open_do_not_flatter_recall():
    scorecard = Scorecard()
    scorecard.census = {("m", band(0.9)): 100, ("m", CLOSED_FLAGGED): 10, ("m", AUDIT): 30}
    scorecard.update(Verdict("flag", True, None, origin(0.9)))
    assert scorecard.scores("m")["recall"] is None
    scorecard.update(Verdict("miss", True, None, origin(0.1)))
    assert scorecard.scores("m")["recall"] == pytest.approx(10 / 40)


def test_a_later_verdict_replaces_an_earlier_one_and_models_are_scored_apart():
    scorecard = Scorecard()
    for key, p_rumour, model in (
        ("a", 0.9, "m"),
        ("b", 0.8, "m"),
        ("c", 0.85, "m"),
        ("d", 0.9, "n"),
    ):
        scorecard.update(Verdict(key, True, None, origin(p_rumour, model)))
    scorecard.update(Verdict("b", False))
    scorecard.update(Verdict("c", None))
    (row,) = scorecard.calibration("m")
    assert (row["verdicts"], row["predicted"], row["observed"]) == pytest.approx((2, 0.85, 0.5))
    assert scorecard.scores("n")["precision"] == 1
    scorecard.update(Verdict("d", None))
    scorecard.update(Verdict("d", False))
    assert scorecard.scores("n")["precision"] == 0
    assert sorted(label["thread_id"] for label in scorecard.labels()) == ["a", "b", "d"]


@pytest.mark.parametrize(
    ("ours", "change", "cause"),
    [(True, "PRAGMA user_version = 2", "upgrade"), (False, "CREATE TABLE t (x)", "other database")],
)
def test_a_database_that_is_not_ours_to_write_is_left_alone(tmp_path, ours, change, cause):
    path = tmp_path / "verdicts.sqlite"
    if ours:
        VerdictStore(path)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(change)
    before = path.read_bytes()
    with pytest.raises(InputError, match=cause):
        VerdictStore(path)
    assert path.read_bytes() == before


@pytest.fixture
def verdicts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda action, *rest: CliRunner().invoke(main, ["verdicts", action, "rumours", *rest])


def test_a_table_of_verdicts_is_scored_and_exported(verdicts, tmp_path):
    big = "552783238415265793"
    table = f"Thread_ID;is_rumour;veracity\r\n{big};TRUE;False\r\n=b;0;\r\nelsewhere;1;\r\n"
    (tmp_path / "table.csv").write_text(table, "utf-8-sig")
    flags = [said.flag(big, 0.9), said.flag("=b", 0.5), said.flag("c", 0.5), said.flag("d", 0.5)]
    (tmp_path / "alerts.jsonl").write_text("\n".join(map(json.dumps, flags)))
    assert verdicts("add", "table.csv", "--alerts", "alerts.jsonl").exit_code == 0

    report = json.loads(verdicts("report", "--json").stdout)
    assert report["scores"][0]["precision"] == pytest.approx(0.25)
    assert "1 are not known to have been flagged" in report["notes"][1]
    assert "0.250" in verdicts("report").stdout
    assert verdicts("export", "--out", "labels.jsonl").exit_code == 0
    labels = map(json.loads, (tmp_path / "labels.jsonl").read_text().splitlines())
    assert sorted(tuple(label.values()) for label in labels) == [
        (big, True, "false", 0.5),
        ("=b", False, None, 1.5),
        ("elsewhere", True, None, 1),
    ]


def test_mistakes_get_one_line_and_lose_nothing(verdicts, tmp_path):
    assert "does not exist" in verdicts("export").stderr
    (tmp_path / "table.csv").write_text("thread_id,is_rumour,veracity\na,1,\nb,1,maybe\n")
    assert "veracity" in verdicts("add", "table.csv").stderr
    assert not (tmp_path / "rumours-verdicts.sqlite").exists()
    VerdictStore(tmp_path / "rumours-verdicts.sqlite")
    assert "overwrite" in verdicts("export", "--out", "rumours-verdicts.sqlite").stderr
    assert "labels.jsonl" in verdicts("export", "--out", "labels.csv").stderr
