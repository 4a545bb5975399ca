"""Whatever would make the results wrong ends the worker, with the cause and the way out."""

import json
import re

import pytest
from aiokafka.admin import NewPartitions
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from stream_hmm.errors import InputError
from stream_hmm.runtime.kafka.state import CHECKPOINT_KEY
from tests.kafka.rig import assert_same_as_replay, eventually
from tests.kafka.traffic import replayed, search_events, take
from tests.kafka.workers import WorkerThread, run_until_drained

EVENTS = take(search_events(), 400)
AVRO = [(b"%d" % number, b"\0\0\0\0\x07avro") for number in range(300)]


def refusal(rig, **overrides):
    with pytest.raises(InputError) as raised:
        WorkerThread(rig, **overrides).join()
    return str(raised.value)


def established(make_rig, **kafka):
    rig = make_rig(**kafka)
    rig.send_events(EVENTS[:100])
    run_until_drained(rig)
    return rig


def assert_nothing_written(rig):
    for topic in (rig.names.output, rig.names.state, rig.names.dead_letters):
        assert not rig.read(topic, "read_uncommitted")
    assert not rig.group_offsets()


def test_a_new_deployment_that_can_use_nothing_commits_nothing(make_rig):
    rig = make_rig()
    rig.send(AVRO[:20])
    worker = WorkerThread(rig)
    eventually(lambda: worker.daemon.metrics.health.partitions)
    rig.send(AVRO[20:])
    with pytest.raises(InputError, match=r"none of the first \d+ records .*Schema Registry"):
        worker.join()
    assert_nothing_written(rig)

    mended = make_rig(input_topic=f"{rig.names.input}.json", partitions=6)
    mended.send_events(EVENTS)
    assert run_until_drained(mended).processed == len(EVENTS)


def test_unmapped_actions_are_named(make_rig):
    rig = make_rig()
    rig.send_events([event | {"action": "hover"} for event in EVENTS])
    assert "hover (400)" in refusal(rig)
    assert_nothing_written(rig)


def test_other_field_names_are_listed_with_the_setting_that_maps_them(make_rig):
    rig = make_rig()
    rig.send([(b"%d" % number, b'{"visit": "a", "action": "query"}') for number in range(300)])
    assert re.search(r"Fields found: visit, action.*\[input\.fields\]", refusal(rig))


def test_an_established_deployment_outlasts_any_run_of_bad_records(make_rig):
    rig = established(make_rig)
    rig.send(AVRO)
    assert run_until_drained(rig).rejected == len(AVRO)


def test_a_changed_partition_count_ends_a_running_worker_and_a_new_one(make_rig):
    rig = make_rig()
    rig.send_events(EVENTS[:200])
    worker = WorkerThread(rig)
    rig.drain(worker)
    committed = rig.group_offsets()
    rig.administer(lambda admin: admin.create_partitions({rig.names.input: NewPartitions(6)}))
    eventually(lambda: rig.describe(rig.names.input).partitions == 6)
    rig.send_events(EVENTS[200:])
    with pytest.raises(InputError, match=r"has 6 partitions.* for 4.*new `name`"):
        worker.join()
    assert "has 6 partitions" in refusal(rig)
    rig.administer(lambda admin: admin.create_partitions({rig.names.state: NewPartitions(6)}))
    assert "has 6 partitions" in refusal(rig)
    assert rig.group_offsets() == committed


def test_an_idle_worker_notices_that_its_state_is_no_longer_compacted(make_rig):
    rig = make_rig()
    worker = WorkerThread(rig)
    eventually(lambda: worker.daemon.metrics.health.partitions)
    change = ConfigResource(ConfigResourceType.TOPIC, rig.names.state, {"cleanup.policy": "delete"})
    rig.administer(lambda admin: admin.alter_configs([change]))
    with pytest.raises(InputError, match="set it to compact"):
        worker.join()


def test_lost_input_is_refused_until_it_is_accepted(make_rig):
    rig = established(make_rig, partitions=1)
    rig.send_events(EVENTS[100:])
    rig.expire(0, before=150)
    assert "offsets 100 to 149 were deleted" in refusal(rig)
    assert run_until_drained(rig, accept_lost_input=True).processed == 250
    assert_same_as_replay(rig.outputs(), replayed(rig, EVENTS[:100] + EVENTS[150:]))


def test_input_that_expires_after_it_was_read_is_no_loss(make_rig):
    rig = established(make_rig, partitions=1)
    rig.send_events(EVENTS[100:])
    rig.expire(0, before=100)
    assert run_until_drained(rig).processed == 300


def test_a_replaced_input_topic_is_refused_however_long_it_has_grown(make_rig):
    rig = established(make_rig, partitions=1)
    rig.delete(rig.names.input)
    rig.send_events(EVENTS[100:150])
    assert "replaced or cut short" in refusal(rig)
    rig.send_events(EVENTS[150:])
    assert "the topic was replaced" in refusal(rig)


def test_state_is_refused_by_another_monitor_or_input_and_missed_when_gone(make_rig):
    rig = established(make_rig, partitions=1)
    elsewhere = {"input_topic": f"{rig.names.input}.other"}
    for message in (refusal(make_rig("rumours", partitions=1)), refusal(rig, kafka=elsewhere)):
        assert f"runs search on {rig.names.input}; give this deployment another `name`" in message
    rig.delete(rig.names.state)
    assert "its state is gone" in refusal(rig)


def test_foreign_and_future_state_is_refused(make_rig):
    rig = make_rig(partitions=1)
    rig.create(rig.names.state, 1, {"cleanup.policy": "compact"})
    rig.send([(b"key", b"value")], rig.names.state)
    assert "did not write" in refusal(rig)
    rig.send([(CHECKPOINT_KEY, json.dumps({"format_version": 2}).encode())], rig.names.state)
    assert "upgrade stream-hmm" in refusal(rig)


@pytest.mark.parametrize(
    ("role", "policy"), [("state", "delete"), ("state", "compact,delete"), ("output", "compact")]
)
def test_a_topic_that_would_drop_records_is_refused(make_rig, role, policy):
    rig = make_rig()
    topic = rig.create(getattr(rig.names, role), None, {"cleanup.policy": policy})
    assert topic.name in refusal(rig)


def test_a_topic_that_cannot_be_created_is_named(make_rig):
    rig = make_rig(replication_factor=3)
    assert f"cannot create the topic {rig.names.input}" in refusal(rig)
