"""`stream-hmm study`, as a user runs it."""

import csv
import json
import re
from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import joblib
import numpy as np
import pytest
from click.testing import CliRunner
from joblib._parallel_backends import ThreadingBackend

from stream_hmm import read_events
from stream_hmm.cli import main
from stream_hmm.config.loading import load_config
from stream_hmm.config.study import StudySettings
from stream_hmm.custom.sequences import read_sequences
from stream_hmm.custom.settings import CustomSettings
from stream_hmm.stream.report import no_progress
from stream_hmm.studies.sizes import choose, sweep
from tests.custom.logs import chain, drawn_log, event, frame

CONFIGS = Path(__file__).parents[2] / "configs"
STEADY = chain(0.9, durations=False, pupil=False)


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def study(log, *options, custom="", table=""):
    Path("log.jsonl").write_text("".join(json.dumps(event) + "\n" for event in log))
    Path("c.toml").write_text(
        f'monitor = "custom"\n[custom]\nrestarts = 8\n{custom}\n[study]\nmax_states = 2\n{table}'
    )
    return invoke("study", "c.toml", "log.jsonl", *options)


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def swept(log, progress=no_progress, **study):
    settings = CustomSettings(restarts=8, iterations=40)
    return sweep(
        read_sequences(frame(settings, log), settings), settings, StudySettings(**study), progress
    )


def test_held_out_likelihood_is_that_of_each_participant_under_the_others():
    log, calls = drawn_log(STEADY, 6), []
    (size,) = swept(
        log, lambda *call: calls.append(call), min_states=1, max_states=1, criterion="held-out"
    )
    counts = np.array(
        [
            [sum(e["user"] == f"s{u}" and e["action"] == a for e in log) for a in "abc"]
            for u in range(3)
        ]
    )
    others = counts.sum(axis=0) - counts
    expected = (counts * np.log(others / others.sum(axis=1, keepdims=True))).sum(axis=1)
    assert sorted(size.held_out) == pytest.approx(sorted(expected), abs=0.01)
    assert calls[-1] == ("Restarts", 32, 32)


def test_held_out_likelihood_does_not_reward_size():
    sizes = swept(drawn_log(STEADY, 12), min_states=1, max_states=6, criterion="held-out", folds=3)
    assert sizes[-1].fitted.log_likelihood > sizes[1].fitted.log_likelihood
    assert choose(sizes, "held-out").settings.n_states in (2, 3)
    assert choose(sizes, "bic").settings.n_states == 2


def test_another_joblib_back_end_takes_the_restarts():
    class Counting(ThreadingBackend):
        tasks = 0

        def submit(self, *arguments, **options):
            Counting.tasks += 1
            return super().submit(*arguments, **options)

    settings, log = CustomSettings(restarts=24, iterations=5), drawn_log(STEADY, 4)
    arguments = (
        read_sequences(frame(settings, log), settings),
        settings,
        StudySettings(max_states=2),
    )
    with joblib.parallel_config(Counting(nesting_level=0)):
        (elsewhere,) = sweep(*arguments, no_progress)
    assert Counting.tasks or joblib.cpu_count() == 1
    assert elsewhere.fitted.model == sweep(*arguments, no_progress)[0].fitted.model


def test_a_system_log_is_merged_by_time_and_starts_each_session():
    gaze = [
        event(t, x=50 + 100 * (t // 2 % 2), duration=0.05 if t == 8 else 0.2) for t in range(12)
    ]
    Path("system.csv").write_text("sid,when,what\ns,2024-01-01T00:01:03Z,submit\n")
    custom = """min_duration_s = 0.08\nrepeats = "collapse"\nstart_at = "query"
        symbols = {query = "submit", left.x.below = 100, right.x.at_least = 100}"""
    table = """system_offset_s = -60
        system_input.fields = {session_id = "sid", timestamp = "when", action = "what"}"""
    assert study(gaze, "--system-log", "system.csv", custom=custom, table=table).exit_code == 0
    outputs = map(
        json.loads, invoke("replay", "study/monitor.toml", "study/events.jsonl").stdout.splitlines()
    )
    estimates = [(o["time"][17:19], o["symbol"]) for o in outputs if o["type"] == "custom.estimate"]
    assert estimates == [
        ("03", "query"),
        ("03", "right"),
        ("04", "left"),
        ("06", "right"),
        ("09", "left"),
        ("10", "right"),
    ]
    assert "derived log events.jsonl" in Path("study/report.html").read_text()


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.sources = set(), "", []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_users_text_stays_text_everywhere():
    names = {"a": "<script>&", "b": "=1+1", "c": "$\\x$ 检索\x07"}
    log = [
        e
        | {
            "action": names[e["action"]],
            "task": f"@<b>{int(e['session_id'][1:]) % 2}",
            "lab": "../up",
        }
        for e in drawn_log(STEADY, 12, prefix="-")
    ]
    table = 'title = "<i>"\ncompare = ["task"]\nseparate_by = "lab"'
    assert study(log, custom='duration = "exponential"', table=table).exit_code == 0

    page = Page("study/report.html")
    assert not page.tags & {"script", "b", "i", "link"}
    assert "<script>&" in page.text
    figures = [s for s in page.sources if s.startswith("data:")]
    assert len(figures) == 3
    for figure in figures:
        svg = ElementTree.fromstring(b64decode(figure.split(",")[1]))
        assert "$\\x$" in "".join(svg.itertext())
        assert not [node for node in svg.iter() if node.tag.endswith("script")]
    tables = set(page.sources) - set(figures)
    assert {str(path.relative_to("study")) for path in Path("study").rglob("*.csv")} == tables
    for name in tables:
        cells = [cell for row in rows_of(f"study/{name}") for cell in (*row, *row.values())]
        assert not [cell for cell in cells if re.match(r"[=+@]|-\d+$", cell)]
    assert "'=1+1" in rows_of("study/lab-up/emissions.csv")[0]
    assert invoke("replay", "study/lab-up/monitor.toml", "log.jsonl").exit_code == 0


def test_classes_are_scored_on_test_users_then_refitted_to_all():
    restless = chain(0.1, durations=False, pupil=False)
    log = drawn_log(STEADY, 12, label="steady") + drawn_log(
        restless, 8, prefix="r", label="restless"
    )
    assert study(log, table='test_users = ["s0", "r0", "r1"]').exit_code == 0
    last = rows_of("study/test-accuracy.csv")[-1]
    assert (last["sessions"], last["accuracy"]) == ("6", "1.0")
    assert json.loads(Path("study/model.json").read_text())["classes"]["steady"]["share"] == 0.6


def test_a_search_log_is_studied_under_its_own_actions():
    Path("c.toml").write_text('monitor = "search"\ncustom.restarts = 8\nstudy.max_states = 2')
    invoke("simulate", "search", "--count", 5, "--out", "log.jsonl")
    assert invoke("study", "c.toml", "log.jsonl").exit_code == 0
    assert [row["symbol"] for row in rows_of("study/durations.csv")] == [
        "query",
        "snippet",
        "abstract",
        "mark",
    ]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('compare = ["tusk"]', "no session has the field 'tusk'"),
        ('test_users = ["nobody"]', "the log has no 'nobody'"),
        ('outcomes = ["task"]', "task has another meaning"),
        ('save = "z"', "'z' is not one of the symbols"),
        ('save = "a"', "no 'a' event has the field 'item'"),
        ("team_log = {}", "no rule in custom.symbols tests it"),
    ],
)
def test_a_setting_that_does_not_fit_the_log_is_named(table, cause):
    result = study(drawn_log(STEADY, 4), table=table)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_a_folder_with_other_files_is_left_alone():
    Path("mine").mkdir()
    Path("mine/model.json").write_text("mine")
    assert "not a study's" in study(drawn_log(STEADY, 4), "--out", "mine").stderr
    assert "which the study writes" in study(drawn_log(STEADY, 4), "--out", ".").stderr
    assert Path("mine/model.json").read_text() == "mine"


def test_a_missing_extra_is_one_line(monkeypatch):
    monkeypatch.setattr("stream_hmm.cli.study.find_spec", lambda name: None)
    result = study([])
    assert result.stderr == "Error: study needs an extra: pip install 'stream-hmm[studies]'\n"


def test_gazere_collapses_to_changes_of_area(shared_data):
    config, log = CONFIGS / "study-eye-tracking.toml", shared_data / "search" / "gazere.jsonl.gz"
    events = read_events(load_config(config), log, labels=True)
    sequences = read_sequences(events, load_config(config).settings)
    fixations = events.filter(events["duration"] >= 0.08).sort("session_id", maintain_order=True)
    assert len(sequences.codes) == len(fixations.select("session_id", "action").to_struct().rle())
    assert sequences.durations.sum() == pytest.approx(fixations["duration"].sum())
    assert len(sequences.folds(None, 0)) == 24
