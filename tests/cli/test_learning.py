import json

import pytest
from click.testing import CliRunner

from benchmarks.search_log import search_log
from stream_hmm import SearchModel
from stream_hmm.cli import main


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def log(tmp_path):
    search_log(900, 30, 20_000).write_ndjson(tmp_path / "log.jsonl")
    return tmp_path / "log.jsonl"


def test_replay_scores_with_the_model_that_train_wrote(log, tmp_path):
    assert run("train", "search", log, "--out", tmp_path / "model.json").exit_code == 0
    outputs = run("replay", "search", log, "--model", tmp_path / "model.json").stdout
    models = {json.loads(line)["model"] for line in outputs.splitlines()}
    assert models == {SearchModel.load(tmp_path / "model.json").fingerprint}
    assert models != {SearchModel.bundled().fingerprint}


def test_train_never_writes_over_its_input(log):
    before = log.read_bytes()
    result = run("train", "search", log, "--out", log)
    assert (result.exit_code, log.read_bytes()) == (1, before)
    assert "would overwrite" in result.stderr


def test_evaluate_prints_json_alone_and_accounts_for_a_bad_line(log):
    log.write_text(log.read_text() + "not json\n")
    result = run("evaluate", "search", log, "--json")
    assert "per-action median" in json.dumps(json.loads(result.stdout))
    assert "901 records: 900 processed, 0 ignored, 0 duplicate, 1 rejected" in result.stderr


def test_the_demo_says_that_it_is_invented_and_shows_flags_and_estimates():
    result = run("demo")
    types = {json.loads(line)["type"] for line in result.stdout.splitlines()}
    assert {"rumour.flag", "search.estimate"} <= types
    assert "invented" in result.stderr
