import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import NewPartitions, RecordsToDelete

from stream_hmm.formats import journal
from stream_hmm.runtime.kafka.dead_letters import DeadLetter
from stream_hmm.runtime.kafka.publish import ledger, merge
from tests.kafka.commands import grouped, invoke, published, running
from tests.kafka.rig import eventually

FOLLOW_PARENTS = '[input]\ninfer_key = true\nfields = {parent_id = "reply_to", text = "body"}'


def conversations(count):
    """Posts that name only their parent, and the ids in each thread."""
    chance, raw, threads = random.Random(1), [], []
    for number in range(count):
        parent = chance.randrange(number) if number and chance.random() < 0.95 else None
        threads.append(f"p{number}" if parent is None else threads[parent])
        time = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(seconds=number)
        reply_to = None if parent is None else f"p{parent}"
        raw.append({"id": f"p{number}", "reply_to": reply_to, "created_at": str(time), "body": "a"})
    known = [post | {"thread": thread} for post, thread in zip(raw, threads, strict=True)]
    return raw, grouped(known, "thread", "id")


@pytest.fixture
def rig(make_rig, name):
    rig = make_rig("rumours", FOLLOW_PARENTS)
    rig.source = f"{name}.raw"
    return rig


def feed(rig, raw):
    """Keyed by post, so that a thread is all over the partitions."""
    rig.send([(post["id"].encode(), json.dumps(post).encode()) for post in raw], rig.source)


def relay(rig, *options, status=0):
    arguments = ("--from-topic", rig.source, "--until-end", *options)
    return invoke("publish", rig.file, *arguments, status=status).stderr


def threads_in(rig, count):
    return grouped(published(rig, count), "thread_id", "id")


def test_a_backlog_is_merged_by_time_and_parents_outlive_the_run(rig, monkeypatch):
    monkeypatch.setattr(merge, "_RECORDS_AT_ONCE", 1)
    monkeypatch.setattr(merge, "_LEAST_A_PARTITION", 60)
    monkeypatch.setattr(journal, "_SMALL_BYTES", 0)
    monkeypatch.setattr(ledger.Ledger, "max_entry_bytes", 1000)
    raw, threads = conversations(1500)
    for start in (0, 500, 1000):
        # Loaded partition by partition, so Kafka's timestamps say nothing about the order.
        for partition in range(4):
            values = [
                (None, json.dumps(p).encode()) for p in raw[start : start + 500][partition::4]
            ]
            rig.send(values, rig.source, partitioner=lambda *_, p=partition: p, max_batch_size=2000)
        assert "500 records: 500 processed" in relay(rig)
    assert threads_in(rig, 1500) == threads
    assert "0 records" in relay(rig)


def test_a_killed_relay_loses_and_repeats_nothing(rig):
    raw, threads = conversations(900)
    feed(rig, raw[:300])
    with running("publish", rig.file, "--from-topic", rig.source):
        published(rig, 300)
        feed(rig, raw[300:600])
    feed(rig, raw[600:])
    relay(rig)
    assert threads_in(rig, 900) == threads


def test_a_bad_record_becomes_a_dead_letter(rig):
    raw, threads = conversations(10)
    (bad, _) = rig.send([(b"k", b"{broken"), (b"k", None)], rig.source)
    feed(rig, raw)
    assert "10 processed, 1 ignored, 0 duplicate, 1 rejected" in relay(rig)
    assert threads_in(rig, 10) == threads
    (letter,) = map(DeadLetter.read, eventually(lambda: rig.read(rig.names.dead_letters)))
    assert (letter.key, letter.value) == (b"k", b"{broken")
    assert (letter.topic, letter.partition, letter.offset) == (rig.source, bad.partition, 0)


def test_a_first_run_with_the_wrong_settings_writes_nothing(rig, make_rig):
    raw, threads = conversations(300)
    feed(rig, raw)
    make_rig("rumours")
    assert "thread_id" in relay(rig, status=1)
    assert not rig.read(rig.names.dead_letters)
    make_rig("rumours", FOLLOW_PARENTS)
    relay(rig)
    assert threads_in(rig, 300) == threads


def test_input_lost_to_retention_is_reported(rig):
    raw, _ = conversations(30)
    rig.create(rig.source, partitions=1)
    feed(rig, raw[:10])
    relay(rig)
    feed(rig, raw[10:])
    doomed = {TopicPartition(rig.source, 0): RecordsToDelete(25)}
    rig.administer(lambda admin: admin.delete_records(doomed))
    said = relay(rig)
    assert "deleted offsets 10 to 24" in said
    assert "5 processed" in said


def test_a_partition_that_the_source_gains_is_read_from_its_start(rig):
    raw, threads = conversations(40)
    rig.create(rig.source, partitions=1)
    feed(rig, raw[:10])
    relay(rig)
    rig.administer(lambda admin: admin.create_partitions({rig.source: NewPartitions(3)}))
    eventually(lambda: rig.describe(rig.source).partitions == 3)
    feed(rig, raw[10:])
    relay(rig)
    assert threads_in(rig, 40) == threads


def test_the_source_must_exist_and_not_be_the_target(rig):
    assert "there is no topic" in relay(rig, status=1)
    rig.source = rig.names.input
    assert "cannot be the source" in relay(rig, status=1)
