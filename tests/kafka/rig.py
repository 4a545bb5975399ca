"""One deployment on a test broker. Topics are read with aiokafka's own consumer, as an oracle."""

import asyncio
import json
import time
from collections import defaultdict
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import RecordsToDelete

from stream_hmm.config.loading import load_config
from stream_hmm.runtime.kafka.connection import TRANSIENT, admin_client
from stream_hmm.runtime.kafka.topics import describe_topic, ensure_topic

DEADLINE_S = 180


def eventually(condition, what="the condition"):
    """The first true result of `condition`. The deadline allows for a very busy machine."""
    deadline = time.monotonic() + DEADLINE_S
    while time.monotonic() < deadline:
        with suppress(*TRANSIENT):
            if result := condition():
                return result
        time.sleep(0.1)
    raise AssertionError(f"gave up waiting for {what}")


def by_key(outputs):
    """Each thread's or session's outputs, in order. Drift has no key."""
    grouped = defaultdict(list)
    for output in outputs:
        if key := output.get("session_id") or output.get("thread_id"):
            grouped[key].append(output)
    return grouped


def assert_same_as_replay(committed, replayed):
    """Only a key's last closing may be missing, as a topic has no end to close it."""
    committed, replayed = by_key(committed), by_key(replayed)
    assert replayed
    assert committed.keys() <= replayed.keys()
    for key, expected in replayed.items():
        assert expected[-1]["type"].endswith(".closed")
        found = committed[key]
        assert found in (expected, expected[:-1]), f"committed {found}, but replayed {expected}"


class Rig:
    """Its `file` is the deployment's TOML. `settings` is TOML for any further tables."""

    def __init__(self, address, folder, name, monitor="search", settings="", **kafka):
        kafka = {
            "bootstrap": address,
            "input_topic": f"{name}.in",
            "output_topic": f"{name}.out",
            "metrics_address": "127.0.0.1:0",
            **kafka,
        }
        table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in kafka.items())
        self.file = folder / f"{name}-{monitor}.toml"
        self.file.write_text(f'monitor = "{monitor}"\nname = "{name}"\n[kafka]\n{table}{settings}')
        self.address, self.config = address, load_config(self.file)
        self.names = self.config.kafka.names(monitor, name)

    def administer(self, action):
        async def act():
            async with admin_client(self.config.kafka) as admin:
                return await action(admin)

        return asyncio.run(act())

    def create(self, topic, partitions=None, configs=None):
        kafka = self.config.kafka
        return self.administer(lambda admin: ensure_topic(admin, kafka, topic, partitions, configs))

    def describe(self, topic):
        return self.administer(lambda admin: describe_topic(admin, topic))

    def delete(self, topic):
        self.administer(lambda admin: admin.delete_topics([topic]))
        eventually(lambda: not self.describe(topic))

    def expire(self, partition, before):
        """Delete the start of an input partition, as retention does."""
        doomed = {TopicPartition(self.names.input, partition): RecordsToDelete(before)}
        self.administer(lambda admin: admin.delete_records(doomed))

    def send(self, records, topic=None, headers=None, **options):
        """Produce (key, value) pairs, to the input unless told otherwise."""
        topic = topic or self.names.input
        self.create(topic)

        async def produce():
            options.update(bootstrap_servers=self.address, enable_idempotence=True)
            async with AIOKafkaProducer(**options) as producer:
                sent = [await producer.send(topic, v, k, headers=headers) for k, v in records]
                return await asyncio.gather(*sent)

        return asyncio.run(produce())

    def send_events(self, events, **options):
        key = self.config.settings.event_schema().key
        return self.send([(e[key].encode(), json.dumps(e).encode()) for e in events], **options)

    def read(self, topic, isolation="read_committed"):
        """All the records that a topic holds now, partition by partition."""

        async def consume(consumer, ends):
            records = []
            for place, end in ends.items():
                while await consumer.position(place) < end:
                    records += (await consumer.getmany(place, timeout_ms=20)).get(place, [])
            return records

        return self._with_consumer(topic, isolation, consume)

    def outputs(self):
        return [json.loads(record.value) for record in self.read(self.names.output)]

    def group_offsets(self):
        found = self.administer(lambda admin: admin.list_consumer_group_offsets(self.names.group))
        return {place.partition: committed.offset for place, committed in found.items()}

    def input_ends(self):
        async def report(_, ends):
            return {place.partition: end for place, end in ends.items()}

        return self._with_consumer(self.names.input, "read_uncommitted", report)

    def drain(self, *workers):
        """Wait until all input is committed and its results can be read."""

        def caught_up():
            for worker in workers:
                worker.assert_running()
            return self.group_offsets() == self.input_ends()

        eventually(caught_up, "the input to be committed")
        for topic in (self.names.output, self.names.state, self.names.dead_letters):
            eventually(lambda topic=topic: self._settled(topic), "the transaction markers")

    def _settled(self, topic):
        async def report(_, ends):
            return ends

        written = self._with_consumer(topic, "read_uncommitted", report)
        return written == self._with_consumer(topic, "read_committed", report)

    def _with_consumer(self, topic, isolation, action):
        places = [TopicPartition(topic, number) for number in range(self.create(topic).partitions)]

        async def act():
            options = {"isolation_level": isolation, "auto_offset_reset": "earliest"}
            consumer = AIOKafkaConsumer(
                bootstrap_servers=self.address, fetch_max_wait_ms=10, **options
            )
            consumer.assign(places)
            async with consumer:
                return await action(consumer, await consumer.end_offsets(places))

        return asyncio.run(act())
