"""The reader and the packer, against aiokafka's own consumer."""

import asyncio
import random

import pytest

from stream_hmm.runtime.kafka.connection import TRANSIENT
from stream_hmm.runtime.kafka.reader import reading
from stream_hmm.runtime.kafka.transactions import commit, pack, transactional_producer
from tests.kafka.rig import eventually


def facts(records):
    return [(r.offset, r.key, r.value, list(r.headers)) for r in records]


def test_it_reads_what_was_committed_from_any_offset(make_rig):
    rig, chance = make_rig(), random.Random(0)
    kafka, topic = rig.config.kafka, rig.create(rig.names.input, 1, {"max.message.bytes": "50000"})

    async def write(producer):
        for _ in range(8):
            count = chance.choice([1, 30, 1200])
            keys = [chance.choice([None, b"", b"key"]) for _ in range(count)]
            values = [chance.randbytes(chance.randrange(60)) or None for _ in range(count)]
            parcel = pack(topic, 0, keys, values, [[("name", b"value")]] * count)
            await producer.begin_transaction()
            for batch in parcel.batches:
                await (await producer.send_batch(batch, topic.name, partition=0))
            await chance.choice([producer.commit_transaction, producer.abort_transaction])()

    async def interleave():
        async with (
            transactional_producer(kafka, f"{topic.name}/1") as one,
            transactional_producer(kafka, f"{topic.name}/2") as other,
        ):
            await asyncio.gather(write(one), write(other))

    async def read_from(offset):
        async with reading(kafka) as reader:
            source, records = reader(topic.name, 0), []
            source.seek(offset)
            while source.position < await source.high_watermark():
                records += await source.read(1)
            return facts(records)

    asyncio.run(interleave())
    everything = asyncio.run(read_from(0))
    expected, written = facts(rig.read(topic.name)), rig.read(topic.name, "read_uncommitted")
    assert everything == expected
    assert 0 < len(expected) < len(written)
    for offset in chance.sample(range(written[-1].offset), 8):
        assert asyncio.run(read_from(offset)) == [fact for fact in expected if fact[0] >= offset]


def test_a_failed_send_or_a_fenced_producer_commits_nothing(make_rig):
    rig = make_rig()
    kafka, topic = rig.config.kafka, rig.create(rig.names.output, 1)
    compacted = rig.create(rig.names.state, 1, {"cleanup.policy": "compact"})

    async def attempt():
        async with transactional_producer(kafka, topic.name) as first:
            keyless = pack(compacted, 0, [None], [b"refused"])
            with pytest.raises(TRANSIENT):
                await commit(first, [pack(topic, 0, [b"a"], [b"failed"]), keyless])
        async with (
            transactional_producer(kafka, topic.name) as old,
            transactional_producer(kafka, topic.name) as new,
        ):
            with pytest.raises(TRANSIENT):
                await commit(old, [pack(topic, 0, [b"a"], [b"fenced"])])
            await commit(new, [pack(topic, 0, [b"a"], [b"kept"])])

    asyncio.run(attempt())
    assert [record.value for record in eventually(lambda: rig.read(topic.name))] == [b"kept"]
