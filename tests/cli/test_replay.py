import base64
import gzip
import json
import random
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks.search_log import search_log
from stream_hmm.cli import main
from stream_hmm.runtime.files import replay as replay_module
from stream_hmm.runtime.files.checkpoint import Checkpoints

COMMAND = [str(Path(sys.executable).with_name("stream-hmm")), "replay", "search"]


def replay(*arguments):
    return CliRunner().invoke(
        main, ["replay", "search", *map(str, arguments)], catch_exceptions=False
    )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def lines_in(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


@pytest.fixture
def log(tmp_path):
    search_log(600, 20, 20_000).write_ndjson(tmp_path / "log.jsonl")
    return tmp_path / "log.jsonl"


@pytest.fixture
def unbroken(log):
    return replay(log).stdout_bytes


@pytest.fixture
def resumable(log, tmp_path):
    return [log, "--out", tmp_path / "out.jsonl", "--state", tmp_path / "state"]


def test_every_event_gets_an_estimate_and_every_session_a_summary(log):
    result = replay(log)
    types = [json.loads(line)["type"] for line in result.stdout.splitlines()]
    assert (types.count("search.estimate"), types.count("search.closed")) == (600, 30)
    assert "600 records: 600 processed, 0 ignored, 0 duplicate, 0 rejected" in result.stderr


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_gives_the_outputs_of_the_file(log, unbroken, pack):
    piped = subprocess.run(
        [*COMMAND, "-"], input=pack(log.read_bytes().rstrip()), capture_output=True
    )
    assert piped.stdout == unbroken


def test_a_bad_line_is_reported_and_kept_and_the_run_goes_on(log, unbroken, tmp_path):
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join([*lines[:4], b"{\x1b[2J\xff\n", *lines[4:]]))
    result = replay(log, "--rejects", tmp_path / "rejects.jsonl")
    kept = json.loads((tmp_path / "rejects.jsonl").read_bytes())
    assert result.stdout_bytes == unbroken
    assert "log.jsonl:5:" in result.stderr
    assert r"{\x1b[2J\xff" in result.stderr
    assert (kept["position"], base64.b64decode(kept["raw_base64"])) == (5, b"{\x1b[2J\xff")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.jsonl"], "absent.jsonl"),
        (["log.jsonl", "--model", "absent.json"], "cannot read the model absent.json"),
        (["log.jsonl", "--model", "log.jsonl"], "not a model file"),
        (["log.jsonl", "--out", "log.jsonl"], "would overwrite log.jsonl"),
        (["log.jsonl", "--out", "link.jsonl"], "would overwrite log.jsonl"),
        (["log.jsonl", "--rejects", "./log.jsonl"], "would overwrite log.jsonl"),
        ([".", "--out", "out.jsonl"], "inside the input folder"),
        (["log.jsonl", "--out", "absent/out.jsonl"], "does not exist"),
        (["log.jsonl", "--state", "state"], "--state needs --out"),
        (["log.jsonl", "--format", "xml"], "input.format"),
    ],
)
def test_a_mistake_gives_one_line_and_destroys_nothing(log, monkeypatch, arguments, cause):
    monkeypatch.chdir(log.parent)
    Path("link.jsonl").hardlink_to(log)
    before = log.read_bytes()
    result = replay(*arguments)
    [line] = result.stderr.splitlines()
    assert (result.exit_code, log.read_bytes()) == (1, before)
    assert cause in line


def test_a_run_with_nothing_usable_fails_and_keeps_an_earlier_output(log, tmp_path):
    log.write_text('{"session_id": "s", "timestamp": 1700000000, "action": "hover"}\n')
    (tmp_path / "out.jsonl").write_text("earlier\n")
    result = replay(log, "--out", tmp_path / "out.jsonl")
    assert (result.exit_code, (tmp_path / "out.jsonl").read_text()) == (1, "earlier\n")
    assert "hover" in result.stderr


@pytest.mark.parametrize("seed", range(3))
def test_a_run_that_keeps_failing_before_its_commit_ends_as_an_unbroken_one(
    resumable, unbroken, monkeypatch, seed
):
    draw, commit = random.Random(seed), Checkpoints.commit

    def sometimes_commit(*arguments):
        if draw.random() < 0.4:
            raise OSError("the power failed")
        commit(*arguments)

    monkeypatch.setattr(Checkpoints, "commit", sometimes_commit)
    monkeypatch.setattr(replay_module, "_BATCH", 37)
    failures = 0
    while (result := replay(*resumable)).exit_code:
        assert "the power failed" in result.stderr
        failures += 1
    assert failures
    assert "600 processed" in result.stderr
    assert replay(*resumable).exit_code == 0
    assert resumable[2].read_bytes() == unbroken


def test_a_full_disk_is_named_and_loses_nothing(resumable, unbroken):
    def shrink_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(unbroken) - 1000,) * 2)

    full = subprocess.run([*COMMAND, *resumable], preexec_fn=shrink_disk, capture_output=True)
    assert full.returncode == 1
    assert full.stderr.startswith(b"Error: cannot write")
    assert replay(*resumable).exit_code == 0
    assert resumable[2].read_bytes() == unbroken


def test_state_refuses_another_input_and_another_output(resumable, log):
    replay(*resumable)
    resumable[2].write_text("someone else's file")
    assert "not the file that this state folder's run was writing" in replay(*resumable).stderr
    log.write_bytes(log.read_bytes() * 2)
    assert "holds a run with other input" in replay(*resumable).stderr


def test_a_followed_log_survives_a_kill_and_a_rotation_and_locks_its_state(
    resumable, log, unbroken
):
    whole, out = log.read_bytes(), resumable[2]
    expected = unbroken[: unbroken.index(b"\n", unbroken.rindex(b"search.estimate")) + 1]
    log.write_bytes(whole[: len(whole) // 3])
    with subprocess.Popen([*COMMAND, *resumable, "--follow"]) as first:
        try:
            wait_until(lambda: lines_in(out) > 150)
            assert "another run is using it" in replay(*resumable, "--follow").stderr
        finally:
            first.kill()

    cut = whole.index(b"\n", len(whole) // 2) + 1
    log.write_bytes(whole[:cut])
    log.rename(log.with_name("log.jsonl.1"))
    log.write_bytes(whole[cut:])
    with subprocess.Popen([*COMMAND, *resumable, "--follow"], stderr=subprocess.PIPE) as second:
        try:
            wait_until(lambda: lines_in(out) >= expected.count(b"\n"))
        finally:
            second.send_signal(signal.SIGTERM)
        assert b"600 processed" in second.stderr.read()
    assert second.returncode == 0
    assert out.read_bytes() == expected
