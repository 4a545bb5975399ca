"""What a deployment commits, for good and bad input, across restarts."""

import json
import os
import time
from datetime import UTC, datetime

import pytest

from stream_hmm.config.loading import load_config
from stream_hmm.config.monitors import load_model, monitor_factory
from stream_hmm.runtime.kafka.dead_letters import DeadLetter
from stream_hmm.runtime.kafka.decoding import WIRE_HEADER
from stream_hmm.runtime.kafka.state import CHECKPOINT_KEY
from tests.kafka.rig import Rig, assert_same_as_replay, by_key, eventually
from tests.kafka.traffic import posts, replayed, search_events, take
from tests.kafka.workers import WorkerThread, run_until_drained
from tests.stream.contract import moved

EVENTS = take(search_events(), 3000)


def dead_letters(rig):
    return [DeadLetter.read(record) for record in rig.read(rig.names.dead_letters)]


def test_a_restart_goes_on_as_one_replay_and_closed_keys_leave_the_state(make_rig):
    rig = make_rig()
    for part in (EVENTS[:1700], EVENTS[1700:]):
        rig.send_events(part)
        assert run_until_drained(rig).records == len(part)
    outputs = rig.outputs()
    assert_same_as_replay(outputs, replayed(rig, EVENTS))
    assert all(r.key == json.loads(r.value)["session_id"].encode() for r in keyed_outputs(rig))

    latest = {record.key: record.value for record in rig.read(rig.names.state)}
    saved = {key.decode() for key, value in latest.items() if value and key != CHECKPOINT_KEY}
    still_open = {key for key, own in by_key(outputs).items() if own[-1]["type"] != "search.closed"}
    assert saved == still_open != by_key(outputs).keys()


def keyed_outputs(rig):
    return [record for record in rig.read(rig.names.output) if b"model.drift" not in record.value]


def test_bad_records_become_dead_letters_and_stop_nothing(make_rig):
    rig, good = make_rig(), json.dumps(EVENTS[0]).encode()
    bad = [
        (b"a", b"{not json"),
        (b"b", b"\xff\xfe"),
        (b"c", b'{"session_id": "c"}'),
        (b"d", b"\0\0\0\0\x07avro"),
        (b"another key", good),
        (None, good),
        (CHECKPOINT_KEY, good),
    ]
    rig.send_events(EVENTS[:100])
    places = rig.send(bad)
    rig.send([(b"tombstone", None)])
    for index, codec in enumerate(["gzip", "snappy", "lz4", "zstd"], 1):
        rig.send_events(EVENTS[100 * index : 100 * (index + 1)], compression_type=codec)

    assert run_until_drained(rig).records == 500 + len(bad) + 1
    assert_same_as_replay(rig.outputs(), replayed(rig, EVENTS[:500]))
    letters = {(letter.partition, letter.offset): letter for letter in dead_letters(rig)}
    found = [letters[place.partition, place.offset] for place in places]
    assert [(letter.key, letter.value) for letter in found] == bad
    assert {(letter.kind, letter.topic) for letter in found} == {("input", rig.names.input)}
    assert "timestamp" in found[2].reason
    assert "Schema Registry" in found[3].reason
    assert all("Kafka key is not the session_id" in letter.reason for letter in found[4:])


def test_one_partition_needs_no_keys(make_rig):
    rig = make_rig(partitions=1)
    rig.send([(None, json.dumps(event).encode()) for event in EVENTS[:200]])
    run_until_drained(rig)
    assert_same_as_replay(rig.outputs(), replayed(rig, EVENTS[:200]))


def test_records_too_large_for_their_topic_stop_nothing(make_rig):
    rig = make_rig(partitions=1)
    rig.create(rig.names.output, 1, {"max.message.bytes": "1500"})
    rig.create(rig.names.dead_letters, 1, {"max.message.bytes": "20000"})
    long, noise = EVENTS[0] | {"session_id": "x" * 1000}, os.urandom(50_000)
    rig.send_events([long])
    rig.send([(b"noise", noise)])
    rig.send_events(EVENTS[:200])
    run_until_drained(rig)

    letters = {letter.kind: letter for letter in dead_letters(rig)}
    assert json.loads(letters["output"].value) in replayed(rig, [long])
    assert letters["input"].truncated
    assert letters["input"].value == noise[: len(letters["input"].value)] != b""
    assert_same_as_replay(rig.outputs(), replayed(rig, EVENTS[:200]))


def test_a_field_mapping_applies_except_to_records_that_publish_converted(make_rig):
    rig = make_rig(settings='[input.fields]\nsession_id = "visit.id"\naction = "what"\n')
    for start in range(0, 200, 50):
        own = [
            {"visit": {"id": e["session_id"]}, "what": e["action"], "timestamp": e["timestamp"]}
            for e in EVENTS[start : start + 25]
        ]
        rig.send([(event["visit"]["id"].encode(), json.dumps(event).encode()) for event in own])
        rig.send([(b"bad", b"bad %d" % start)], headers=[WIRE_HEADER])
        rig.send_events(EVENTS[start + 25 : start + 50], headers=[WIRE_HEADER])
    run_until_drained(rig)
    assert_same_as_replay(rig.outputs(), replayed(rig, EVENTS[:200]))
    assert [letter.value for letter in dead_letters(rig)] == [
        b"bad %d" % n for n in (0, 50, 100, 150)
    ]


@pytest.mark.parametrize("start", ["latest", "a time"])
def test_from_says_where_a_new_deployment_starts_and_is_then_ignored(make_rig, start):
    rig = make_rig()
    rig.send_events(EVENTS[:100])
    kafka = {"start_from": "latest" if start == "latest" else datetime.now(UTC)}
    with WorkerThread(rig, kafka=kafka) as worker:
        eventually(lambda: worker.daemon.metrics.health.partitions)
        rig.send_events(EVENTS[100:101])
        rig.drain(worker)
    rig.send_events(EVENTS[101:200])
    run_until_drained(rig, kafka={"start_from": "latest"})
    assert_same_as_replay(rig.outputs(), replayed(rig, EVENTS[100:200]))


def test_deployments_of_different_names_leave_each_other_alone(make_rig, broker, tmp_path):
    first = make_rig()
    second = Rig(broker.address, tmp_path, f"{first.config.name}.0", input_topic=first.names.input)
    with WorkerThread(first) as one, WorkerThread(second) as other:
        for part in (EVENTS[:200], EVENTS[200:400]):
            first.send_events(part)
            first.drain(one)
            second.drain(other)
    for rig in (first, second):
        assert_same_as_replay(rig.outputs(), replayed(rig, EVENTS[:400]))
    ids = [rig.names.transactional_id(number) for rig in (first, second) for number in range(4)]
    assert len(set(ids)) == len(ids)


def test_a_new_model_rereads_nothing_mixes_no_state_and_flags_no_thread_twice(make_rig, tmp_path):
    rig = make_rig("rumours", '[rumours]\nemit = "all"\nthreshold = 0.001\n')
    document = load_model(rig.config).model_dump(mode="json")
    document["detector"]["filter"]["prior"] += 0.25
    (retrained := tmp_path / "retrained.json").write_text(json.dumps(document))
    events = take(posts(step_s=1), 1200)
    rig.send_events(events[:600])
    run_until_drained(rig)
    rig.send_events(events[600:])
    assert run_until_drained(rig, model=retrained).records == 600

    old, new = (monitor_factory(load_config(rig.file, model=m))() for m in (None, retrained))
    expected = [*old.process_many(events[:600]), *moved(old, new).process_many(events[600:])]
    threads = by_key(rig.outputs())
    assert threads == by_key(expected)
    assert any(len({output["model"] for output in own}) == 2 for own in threads.values())
    assert max(sum(o["type"] == "rumour.flag" for o in own) for own in threads.values()) == 1


def test_stopping_in_a_backlog_leaves_no_transaction_open_or_aborted(make_rig):
    rig, events = make_rig(), take(search_events(), 20_000)
    rig.send_events(events)
    with WorkerThread(rig) as worker:
        while not worker.daemon.metrics.counts.records:
            worker.assert_running()
            time.sleep(0.001)
    first = worker.daemon.metrics.counts.records
    assert first == sum(rig.group_offsets().values())
    assert first + run_until_drained(rig).records == len(events)
    assert len(rig.read(rig.names.output, "read_uncommitted")) == len(rig.outputs())
