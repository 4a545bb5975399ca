import asyncio
import json
import subprocess
import sys

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import RecordsToDelete

from stream_hmm import InputError, subscribe
from stream_hmm.runtime.kafka.connection import cancel
from tests.kafka.commands import invoke, json_lines, running
from tests.kafka.rig import DEADLINE_S, eventually

OUTPUTS = [
    {"type": "rumour.flag", "id": "0", "thread_id": "a", "p_rumour": 0.9},
    {"type": "rumour.score", "id": "1", "thread_id": "a", "p_rumour": 0.0},
    {"type": "model.drift", "id": "2"},
    {"type": "rumour.flag", "id": "3", "thread_id": "b", "p_rumour": 0.6},
    {
        "type": "rumour.veracity",
        "id": "4",
        "thread_id": "b",
        "veracity": "false",
        "p_veracity": {"true": 0.2, "false": 0.8},
    },
    {"type": "rumour.closed", "id": "5", "thread_id": "a", "p_rumour": None, "veracity": "true"},
    {"type": "rumour.flag", "id": "6", "thread_id": "c", "p_rumour": 0.7},
]
HANGS_AT_THE_SECOND_FLAG = """
import asyncio, sys, time, stream_hmm
async def main():
    options = dict(group=sys.argv[2], from_beginning=True, types=["rumour.flag"])
    async for flag in stream_hmm.subscribe(sys.argv[1], **options):
        time.sleep(1000 if flag["id"] == "3" else 0)
asyncio.run(main())
"""
BREAKS_OUT = """
import asyncio, sys, stream_hmm
async def main():
    async for output in stream_hmm.subscribe(sys.argv[1], group=sys.argv[2], from_beginning=True):
        if output["id"] == "3":
            break
asyncio.run(main())
"""


@pytest.fixture
def rig(make_rig):
    rig = make_rig("rumours", session_timeout_s=2)
    rig.create(rig.names.output, partitions=1)
    emit(rig, OUTPUTS)
    return rig


def emit(rig, outputs):
    keyed = [(out.get("thread_id", "").encode() or None, out) for out in outputs]
    rig.send([(key, json.dumps(out).encode()) for key, out in keyed], rig.names.output)


def ids(rig, **options):
    async def collect():
        options.setdefault("from_beginning", True)
        return [out["id"] async for out in subscribe(rig.config, until_end=True, **options)]

    return "".join(asyncio.run(collect()))


def committed(rig, group):
    offsets = rig.administer(lambda admin: admin.list_consumer_group_offsets(group))
    return sum(place.offset for place in offsets.values())


def test_filters(rig):
    assert ids(rig) == "0123456"
    assert ids(rig, types=["rumour.flag", "model.drift"]) == "0236"
    assert ids(rig, keys=["a", "c"]) == "0156"
    assert ids(rig, min_probability=0.7) == "046"
    assert ids(rig, min_probability=0) == "01346"
    assert ids(rig, types="rumour.flag", keys="b") == "3"


def test_the_command_prints_json_lines(rig):
    options = ["--from-beginning", "--until-end", "--type", "rumour.flag", "--key", "b"]
    assert json_lines(invoke("subscribe", rig.file, *options).stdout) == [OUTPUTS[3]]


def test_only_committed_outputs_are_read_and_foreign_records_are_skipped(rig, name):
    async def abort():
        async with AIOKafkaProducer(bootstrap_servers=rig.address, transactional_id=name) as sender:
            await sender.begin_transaction()
            await sender.send_and_wait(rig.names.output, json.dumps(OUTPUTS[0]).encode())
            await sender.abort_transaction()

    rig.send([(b"a", value) for value in (None, b"{", b"[]", b"{}", b"\xff")], rig.names.output)
    asyncio.run(abort())
    assert ids(rig) == "0123456"


def test_now_is_the_moment_of_entry(rig):
    async def first():
        async with subscribe(rig.file) as outputs:
            await asyncio.to_thread(emit, rig, OUTPUTS[3:])
            return await anext(aiter(outputs))

    assert asyncio.run(first()) == OUTPUTS[3]


def test_a_new_group_keeps_its_start_though_it_read_nothing(rig, name):
    assert ids(rig, group=name, from_beginning=False) == ""
    emit(rig, OUTPUTS[:2])
    assert ids(rig, group=name, from_beginning=False) == "01"
    assert ids(rig, group=name) == ""


def test_members_of_a_group_share_the_outputs(make_rig, name):
    rig = make_rig("rumours", session_timeout_s=2)
    rig.create(rig.names.output)
    outputs = [{"type": "rumour.flag", "id": n, "thread_id": str(n)} for n in range(40)]
    shares = ([], [])

    async def take(alerts, share):
        async for alert in alerts:
            share.append(alert["id"])

    async def main():
        async with subscribe(rig.file, group=name) as one, subscribe(rig.file, group=name) as two:
            readers = list(map(asyncio.create_task, map(take, (one, two), shares)))
            await asyncio.to_thread(emit, rig, outputs)
            await asyncio.to_thread(eventually, lambda: sum(map(len, shares)) >= 40)
            await cancel(*readers)

    asyncio.run(main())
    assert all(shares)
    assert sorted(shares[0] + shares[1]) == list(range(40))


def test_a_kill_repeats_only_the_alert_in_hand(rig, name):
    with running("-c", HANGS_AT_THE_SECOND_FLAG, rig.file, name, program=sys.executable):
        eventually(lambda: committed(rig, name) >= 3)
    assert ids(rig, group=name, types=["rumour.flag"]) == "36"
    assert committed(rig, name) == len(OUTPUTS)


def test_breaking_out_of_a_bare_loop_is_quiet_and_loses_nothing(rig, name):
    command = [sys.executable, "-c", BREAKS_OUT, rig.file, name]
    done = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE_S)
    assert (done.returncode, done.stderr) == (0, "")
    assert ids(rig, group=name) == "3456"


def test_a_second_loop_goes_on_where_the_first_broke_off(rig):
    async def two_loops():
        async with subscribe(rig.file, from_beginning=True, until_end=True) as outputs:
            async for output in outputs:
                if output["id"] == "3":
                    break
            return [output async for output in outputs]

    assert asyncio.run(two_loops()) == OUTPUTS[3:]


def test_a_batch_that_fails_comes_again(rig, name):
    async def fail():
        async with subscribe(rig.file, group=name, from_beginning=True) as outputs:
            async for _ in outputs.batches():
                raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        asyncio.run(fail())
    assert ids(rig, group=name) == "0123456"


def test_outputs_lost_to_retention_are_reported(rig, name):
    assert ids(rig, group=name) == "0123456"
    emit(rig, OUTPUTS)
    doomed = {TopicPartition(rig.names.output, 0): RecordsToDelete(12)}
    rig.administer(lambda admin: admin.delete_records(doomed))
    result = invoke("subscribe", rig.file, "--group", name, "--until-end")
    assert json_lines(result.stdout) == OUTPUTS[5:]
    assert "no longer has offset 7" in result.stderr


def test_a_missing_topic_is_awaited_and_read_from_its_start(make_rig):
    rig = make_rig("rumours")
    assert "there is no topic" in invoke("subscribe", rig.file, "--until-end", status=1).stderr
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running("subscribe", rig.file, **pipes) as process:
        assert b"waiting" in process.stderr.readline()
        emit(rig, OUTPUTS[:1])
        assert json.loads(process.stdout.readline()) == OUTPUTS[0]
        process.terminate()
        assert process.communicate(timeout=DEADLINE_S) == (b"", b"")
        assert process.returncode == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": ["flag"]}, "no output has the type flag; there are rumour.score"),
        ({"min_probability": 80}, "from 0 to 1"),
        ({"min_probability": float("nan")}, "from 0 to 1"),
        ({"group": "stream-hmm.rumours"}, "the daemon's own group"),
    ],
)
def test_bad_options_are_refused_before_any_connection(options, message):
    with pytest.raises(InputError, match=message):
        subscribe("rumours", **options)
