"""`publish` and `subscribe` on a local broker, beside plain aiokafka loops. Whole processes."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import COMMAND, Row, main, run_process
from benchmarks.search_log import write_search_log
from tests.kafka.broker import Broker
from tests.kafka.rig import Rig
from tests.kafka.workers import WorkerProcess

EVENTS = 1_000_000
PEER = [sys.executable, Path(__file__).with_name("peers") / "plain_kafka_client.py"]


def run(scratch: Path) -> Iterator[Row]:
    log = write_search_log(scratch, EVENTS, per_session=50, span_s=86_400)
    with Broker(warm_up_fast=False) as broker:
        rig = Rig(broker.address, scratch, "bench")
        for topic in ("warm-up", "own"):
            rig.create(topic)
            peer = run_process([*PEER, "publish", broker.address, topic, log])
        ours = run_process([COMMAND, "publish", rig.file, log])
        yield Row("publish a million events", ours.seconds, "s", "aiokafka loop", peer.seconds)

        relay = Rig(broker.address, scratch, "relay")
        ours = run_process([COMMAND, "publish", relay.file, "--from-topic", "own", "--until-end"])
        yield Row("publish them from a topic of four partitions", ours.seconds)

        with WorkerProcess(rig) as worker:
            rig.drain(worker)
        peer = run_process([*PEER, "subscribe", broker.address, rig.names.output, EVENTS])
        ours = run_process([COMMAND, "subscribe", rig.file, "--from-beginning", "--until-end"])
        yield Row("subscribe to their outputs", ours.seconds, "s", "aiokafka loop", peer.seconds)


if __name__ == "__main__":
    main(run)
