import json
from pathlib import Path

from click.testing import CliRunner

import stream_hmm
from stream_hmm.cli import main
from tests.dashboard.process import Dashboard

POSTS = Path(stream_hmm.__file__).with_name("samples") / "posts.jsonl"


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_replay_shows_its_flags_and_a_verdict_outlives_a_kill(tmp_path):
    outputs = [json.loads(line) for line in invoke("replay", "rumours", POSTS).stdout.splitlines()]
    flagged = {output["thread_id"] for output in outputs if output["type"] == "rumour.flag"}
    with Dashboard(tmp_path, "dashboard", "rumours", POSTS, "--port", 0) as dashboard:
        state = dashboard.state_once(lambda state: "to the end" in state["health"]["source"])
        cleared = dashboard.call("state?view=cleared")["rows"]
        assert {row["id"] for row in state["rows"] + cleared} == flagged
        assert not state["health"]["problems"]
        first = state["rows"][0]["id"]
        dashboard.call("verdict", {"thread_id": first, "is_rumour": True})
    store = tmp_path / "rumours-verdicts.sqlite"
    label = json.loads(invoke("verdicts", "export", "rumours", "--verdicts", store).stdout)
    assert label == {"thread_id": first, "is_rumour": True, "veracity": None, "weight": 1}


def test_the_demo_plays_both_samples_stops_cleanly_and_leaves_nothing(tmp_path):
    with Dashboard(tmp_path, "demo", "--web") as demo:
        for monitor, view in (("rumours", "watched"), ("search", "live")):
            state = demo.state_once(lambda state: state["rows"], f"monitor={monitor}&view={view}")
            assert not state["health"]["problems"]
        assert demo.stop() == ""
    assert not list(tmp_path.iterdir())


def test_an_open_address_without_a_token_is_refused_before_anything_starts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = invoke("dashboard", "rumours", POSTS, "--host", "192.0.2.1")
    assert result.exit_code == 1
    assert "STREAM_HMM_DASHBOARD__TOKEN" in result.stderr
    assert not list(tmp_path.iterdir())
