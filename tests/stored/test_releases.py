"""What each release stored still opens, whole: a run resumed from it is an unbroken run."""

import base64
import json
import shutil
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from stream_hmm.runtime.feedback_store import VerdictStore
from stream_hmm.runtime.files.checkpoint import Checkpoints
from stream_hmm.runtime.kafka.state import SavedState
from tests.stored.writing import JOB, VERDICT, open_monitor, owner


@pytest.fixture(params=sorted(Path(__file__).parent.glob("v*")), ids=lambda folder: folder.name)
def release(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "release")


@pytest.fixture(params=["rumours", "search", "custom"])
def sample(request, release):
    return release / request.param


def feed(monitor, decoder, log):
    return list(monitor.process_frame(decoder.lines(log.read_bytes(), "events", 1).events))


def numbers_roughly(value):
    """Another processor may round the last digit of an exponential otherwise."""
    if isinstance(value, dict):
        return {name: numbers_roughly(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(numbers_roughly, value))
    return pytest.approx(value, abs=2e-3) if isinstance(value, float) else value


def assert_goes_on_unbroken(sample, monitor, decoder):
    def rest(monitor, decoder):
        said = feed(monitor, decoder, sample / "after.jsonl")
        return said + [row for outputs in monitor.finish() for row in outputs]

    unbroken = open_monitor(sample)
    feed(*unbroken, sample / "before.jsonl")
    assert len(monitor.table) == len(unbroken[0].table) > 0
    assert rest(monitor, decoder) == numbers_roughly(rest(*unbroken))


def test_a_state_folder_resumes(sample):
    monitor, decoder = open_monitor(sample)
    with closing(Checkpoints(sample, monitor, decoder)) as checkpoints:
        bookmark = checkpoints.restore(JOB)
    assert bookmark.events_done == (sample / "before.jsonl").read_text().count("\n")
    assert_goes_on_unbroken(sample, monitor, decoder)


def test_a_state_topic_resumes(sample):
    monitor, decoder = open_monitor(sample)
    decoder.lines((sample / "before.jsonl").read_bytes(), "events", 1)
    state = SavedState("state")
    state.take(
        SimpleNamespace(key=base64.b64decode(key), value=base64.b64decode(value))
        for key, value in json.loads((sample / "state-topic.json").read_text())
    )
    checkpoint = state.restore(monitor.snapshots, owner(monitor.kind))
    assert checkpoint.next_offset == (sample / "before.jsonl").read_text().count("\n")
    assert_goes_on_unbroken(sample, monitor, decoder)


def test_verdicts_open(release):
    assert list(VerdictStore(release / "verdicts.sqlite").since(0).values()) == [VERDICT]
