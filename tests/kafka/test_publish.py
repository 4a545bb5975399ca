import json
import random
import subprocess
import time
import zlib

import pytest
from aiokafka import errors
from aiokafka.partitioner import murmur2 as reference_murmur2
from hypothesis import given
from hypothesis import strategies as st

from stream_hmm.runtime.kafka.publish import files, ledger
from stream_hmm.runtime.kafka.publish.partitioners import murmur2
from tests.kafka.commands import grouped, invoke, published, running, write_events
from tests.kafka.rig import DEADLINE_S
from tests.kafka.traffic import posts, search_events, take


def numbered(count, step_s=2):
    """Search events, each told apart by its `task`."""
    events = take(search_events(step_s=step_s), count)
    return [event | {"task": str(number)} for number, event in enumerate(events)]


def assert_once_each_in_order(rig, events):
    sent = published(rig, len(events))
    assert grouped(sent, "session_id", "task") == grouped(events, "session_id", "task")


@given(st.lists(st.binary(min_size=1, max_size=40)))
def test_murmur2_is_that_of_kafkas_clients(keys):
    assert murmur2(keys).tolist() == [reference_murmur2(key) & 0x7FFFFFFF for key in keys]


def test_a_shuffled_log_goes_out_keyed_in_time_order_and_only_once(make_rig, tmp_path):
    rig, events = make_rig(), numbered(500)
    log = write_events(tmp_path / "log.jsonl", [*random.Random(0).sample(events, 500), {}])
    assert (
        "500 processed, 0 ignored, 0 duplicate, 1 rejected"
        in invoke("publish", rig.file, log).stderr
    )
    assert_once_each_in_order(rig, events)
    for record in rig.read(rig.names.input):
        assert record.key.decode() == json.loads(record.value)["session_id"]
        assert record.partition == (reference_murmur2(record.key) & 0x7FFFFFFF) % 4

    assert "sent by an earlier run" in invoke("publish", rig.file, log).stderr
    assert_once_each_in_order(rig, events)
    invoke("publish", rig.file, log, "--again")
    assert_once_each_in_order(rig, events * 2)

    events[250]["task"] = "edited"
    assert "500 processed" in invoke("publish", rig.file, write_events(log, events)).stderr


@pytest.mark.parametrize("use_given_stance", [False, True])
def test_labels_stay_behind(make_rig, tmp_path, use_given_stance):
    rig = make_rig("rumours", f"[rumours]\nuse_given_stance = {json.dumps(use_given_stance)}")
    labels = {"is_rumour": True, "veracity": "false", "event": "flood", "stance": "deny"}
    events = [post | labels for post in take(posts(), 4)]
    events[1]["text"], events[2]["text"] = "", " \t"
    del events[3]["text"]
    invoke("publish", rig.file, write_events(tmp_path / "log.jsonl", events))
    sent = sorted(published(rig, 4), key=lambda post: post["id"])
    assert {name for post in sent for name in post} & labels.keys() == {"stance"}
    beside_text = "deny" if use_given_stance else None
    assert [post["stance"] for post in sent] == [beside_text, "deny", "deny", "deny"]


def test_keys_join_those_that_a_librdkafka_producer_wrote(make_rig, tmp_path):
    rig, events = make_rig(), numbered(200)
    rig.send_events(events[:100], partitioner=lambda key, *_: zlib.crc32(key) % 4)
    invoke("publish", rig.file, write_events(tmp_path / "log.jsonl", events[100:]))
    assert_once_each_in_order(rig, events)
    assert all(r.partition == zlib.crc32(r.key) % 4 for r in rig.read(rig.names.input))


def test_a_killed_run_resumes_at_the_event_where_it_stopped(make_rig, tmp_path):
    rig, events = make_rig(), numbered(2000)
    log = write_events(tmp_path / "log.jsonl", events)
    with running("publish", rig.file, log, "--speed", 20):
        published(rig, 5)
    assert "sent by an earlier run" in invoke("publish", rig.file, log).stderr
    assert_once_each_in_order(rig, events)


@pytest.mark.parametrize("went_through", [False, True])
def test_a_commit_of_unknown_outcome_counts_once(make_rig, tmp_path, monkeypatch, went_through):
    rig, events, commit, calls = make_rig(), numbered(300), ledger.commit, []

    async def time_out_once(*arguments):
        calls.append(arguments)
        if len(calls) != 2 or went_through:
            await commit(*arguments)
        if len(calls) == 2:
            raise TimeoutError

    monkeypatch.setattr(files, "_BATCH", 100)
    monkeypatch.setattr(ledger, "commit", time_out_once)
    result = invoke("publish", rig.file, write_events(tmp_path / "log.jsonl", events))
    assert "300 processed" in result.stderr
    assert len(calls) == (3 if went_through else 4)
    assert_once_each_in_order(rig, events)


def test_a_lasting_refusal_stops_the_run_and_says_how_to_go_on(make_rig, tmp_path, monkeypatch):
    rig, commit, calls = make_rig(), ledger.commit, []

    async def refuse_after_one(*arguments):
        calls.append(arguments)
        if len(calls) > 1:
            raise errors.PolicyViolationError
        await commit(*arguments)

    monkeypatch.setattr(files, "_BATCH", 100)
    monkeypatch.setattr(ledger, "_MOST_REFUSALS", 2)
    monkeypatch.setattr(ledger, "commit", refuse_after_one)
    log = write_events(tmp_path / "log.jsonl", numbered(300))
    said = invoke("publish", rig.file, log, status=1).stderr
    assert "100 processed" in said
    assert "goes on from here" in said
    assert "PolicyViolation" in said


def test_of_two_runs_on_one_log_the_earlier_gives_way(make_rig, tmp_path):
    rig, events = make_rig(), numbered(2000)
    log = write_events(tmp_path / "log.jsonl", events)
    with running("publish", rig.file, log, "--speed", 1, stderr=subprocess.PIPE) as earlier:
        published(rig, 1)
        invoke("publish", rig.file, log)
        assert b"has taken over" in earlier.communicate(timeout=DEADLINE_S)[1]
    assert_once_each_in_order(rig, events)


def test_speed_keeps_the_recorded_pace(make_rig, tmp_path):
    rig = make_rig()
    log = write_events(tmp_path / "log.jsonl", numbered(3, step_s=50))
    began_ms = time.time() * 1000
    invoke("publish", rig.file, log, "--speed", 100)
    published(rig, 3)
    assert max(record.timestamp for record in rig.read(rig.names.input)) >= began_ms + 1000


def test_standard_input_goes_out_as_it_arrives(make_rig):
    rig, events = make_rig(), numbered(20)[::-1]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with running("publish", rig.file, "-", **pipes) as process:
        print(*map(json.dumps, events), sep="\n", file=process.stdin, flush=True)
        assert_once_each_in_order(rig, events)
        process.terminate()
        process.wait(DEADLINE_S)
        said = process.stderr.read()
    assert "20 processed" in said
    assert "cannot resume" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either a PATH or --from-topic"),
        (["log.jsonl", "--from-topic", "raw"], "either a PATH or --from-topic"),
        (["--from-topic", "raw", "--speed", "2"], "--speed is for a PATH"),
        (["log.jsonl", "--until-end"], "--until-end is for --from-topic"),
        (["log.jsonl", "-"], "together with files"),
    ],
)
def test_options_that_do_not_go_together_are_refused(arguments, message):
    assert message in invoke("publish", "search", *arguments, status=2).stderr
