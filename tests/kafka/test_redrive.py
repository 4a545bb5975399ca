import json

from stream_hmm.runtime.kafka.dead_letters import DeadLetter
from tests.kafka.commands import invoke, published
from tests.kafka.rig import assert_same_as_replay, eventually
from tests.kafka.traffic import replayed, search_events, take
from tests.kafka.workers import run_until_drained

RENAMED = '[input]\nfields = {action = "verb"}'


def redrive(rig, *options):
    return invoke("redrive", rig.file, *options).stderr


def test_letters_go_again_once_each_when_their_cause_is_fixed(make_rig):
    rig = make_rig()
    events = take(search_events(live=6), 90)
    good, miskeyed, renamed = (
        [e for e in events if int(e["session_id"][1:]) % 3 == r] for r in range(3)
    )
    rig.send_events(good)
    rig.send([(b"wrong", json.dumps(event).encode()) for event in miskeyed] + [(b"s0", b"{")])
    rig.send_events([{k.replace("action", "verb"): v for k, v in e.items()} for e in renamed])
    assert run_until_drained(rig).rejected == len(miskeyed) + len(renamed) + 1

    ends = rig.input_ends()
    assert f"{len(miskeyed)} to send, 0 sent before" in redrive(rig, "--dry-run")
    assert rig.input_ends() == ends
    said = redrive(rig)
    assert f"{len(miskeyed)} sent, 0 sent before, {len(renamed) + 1} still unusable" in said
    assert "unusable: action" in said

    rig = make_rig(settings=RENAMED)
    assert f"{len(renamed)} sent, {len(miskeyed)} sent before, 1 still unusable" in redrive(rig)
    assert ": 0 sent" in redrive(rig)
    assert run_until_drained(rig).rejected == 0
    assert_same_as_replay(rig.outputs(), replayed(rig, events))


def test_a_relayed_letter_joins_the_thread_of_its_parent(make_rig, name):
    rig, source = make_rig("rumours", "[input]\ninfer_key = true"), f"{name}.raw"
    raw = [
        {"id": "a", "created_at": "2024-01-01T10:00:00Z", "text": "source"},
        {"id": "b", "parent_id": "a", "created_at": "2024-01-01T10:01:00Z", "text": "reply"},
        {"id": "c", "parent_id": "b", "created_at": "01/02/2024 10:02:00", "text": "late"},
    ]
    rig.send([(b"k", json.dumps(post).encode()) for post in raw], source)
    assert "1 rejected" in invoke("publish", rig.file, "--from-topic", source, "--until-end").stderr
    eventually(lambda: rig.read(rig.names.dead_letters))
    make_rig("rumours", '[input]\ninfer_key = true\ndate_order = "month-first"')
    assert ": 1 sent" in redrive(rig)
    assert [(post["thread_id"], post["id"]) for post in published(rig, 3)] == [
        ("a", "a"),
        ("a", "b"),
        ("a", "c"),
    ]


def test_outputs_and_foreign_records_are_left_and_a_keyed_letter_keeps_its_partition(make_rig):
    rig = make_rig()
    assert "has this deployment run" in invoke("redrive", rig.file, status=1).stderr
    (event,) = take(search_events(), 1)
    key, value = event["session_id"].encode(), json.dumps(event).encode()
    rig.send([(key, value)], rig.names.dead_letters)
    for kind, partition in [("output", 0), ("input", 1), ("input", 2)]:
        letter = DeadLetter(kind, key, value, "why", rig.names.input, partition, 7)
        rig.send([(key, value)], rig.names.dead_letters, headers=letter.record(10_000)[2])
    assert "2 sent, 0 sent before, 0 still unusable, 2 ignored" in redrive(rig)
    published(rig, 2)
    assert sorted(record.partition for record in rig.read(rig.names.input)) == [1, 2]
