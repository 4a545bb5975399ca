"""One search worker on a local broker, with four partitions and simulated sessions.

Name any of throughput, delay, memory and recovery to run only those.
"""

import asyncio
import gc
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from aiokafka import AIOKafkaConsumer, TopicPartition

from benchmarks.daemon_delay import measure_delays
from benchmarks.harness import Row, main
from benchmarks.search_log import search_log
from stream_hmm.runtime.kafka.connection import quieten_client_logs
from stream_hmm.runtime.kafka.transactions import commit, pack, transactional_producer
from tests.kafka.broker import Broker
from tests.kafka.rig import Rig, eventually
from tests.kafka.workers import WorkerProcess

PEER = Path(__file__).with_name("peers") / "quix_daemon.py"
QUIX_PYTHON = Path(__file__).parents[1] / ".venv-quix" / "bin" / "python"
PARTITIONS = 4
DAY_S = 86_400
QUIX_DEFAULT_COMMIT_S = 5

MakeRig = Callable[..., Rig]


def fill(rig: Rig, log: pl.DataFrame) -> None:
    topic = rig.create(rig.names.input, PARTITIONS)
    columns = {
        "key": pl.col("session_id").cast(pl.Binary),
        "value": pl.struct(pl.all()).struct.json_encode().cast(pl.Binary),
        "partition": pl.col("session_id").hash() % PARTITIONS,
    }

    async def send() -> None:
        async with transactional_producer(rig.config.kafka, topic.name) as producer:
            for some in log.iter_slices(100_000):
                shares = some.select(**columns).partition_by("partition", as_dict=True)
                parcels = [
                    pack(topic, number, share["key"].to_list(), share["value"].to_list())
                    for (number,), share in shares.items()
                ]
                await commit(producer, parcels)

    asyncio.run(send())


@contextmanager
def quix(rig: Rig, commit_s: float, events: int = 0) -> Iterator[None]:
    """With `events`, it commits and stops after that many, without waiting for its interval."""
    names = rig.names
    rig.create(names.output, PARTITIONS)
    places = (rig.address, names.group, names.input, names.output, rig.file.with_suffix(".state"))
    command = [QUIX_PYTHON, PEER, *places, str(commit_s), str(events)]
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.kill()


def seconds_to_drain(rig: Rig, watch: Callable[[int], None] = lambda done: None) -> float:
    """From now until the group has committed every record."""
    began, last = time.perf_counter(), sum(rig.input_ends().values()) - PARTITIONS  # Markers.
    done, moved = 0, began
    while done < last:
        time.sleep(0.2)
        before, done = done, sum(eventually(lambda: [rig.group_offsets()])[0].values())
        watch(done)
        moved = time.perf_counter() if done > before else moved
        if time.perf_counter() - moved > 120:
            raise RuntimeError(f"{rig.names.group} has stopped committing")
    return time.perf_counter() - began


def throughput(make_rig: MakeRig) -> Iterator[Row]:
    """Whole processes, start-up included. A first, short run fills Numba's cache."""
    for label, events, per_session in (
        ("", 20_000, 50),
        ("50", 3_000_000, 50),
        ("4", 1_000_000, 4),
    ):
        ours = make_rig(f"throughput{label}")
        peer = make_rig(f"quix{label}", input_topic=ours.names.input)
        fill(ours, search_log(events, per_session, DAY_S))
        with WorkerProcess(ours):
            seconds = seconds_to_drain(ours)
        with quix(peer, QUIX_DEFAULT_COMMIT_S, events):
            peer_seconds = seconds_to_drain(peer)
        if label:
            path = f"daemon, exactly once, {events // 10**6} million events, sessions of {label}"
            yield Row(path, seconds, "s", "Quix Streams", peer_seconds)


def delay(make_rig: MakeRig) -> Iterator[Row]:
    for rate in (10_000, 2000):
        yield from delay_at(make_rig, rate)


def delay_at(make_rig: MakeRig, rate: int) -> Iterator[Row]:
    ours, peer = make_rig(f"delay{rate}"), make_rig(f"quix-delay{rate}")
    for rig in (ours, peer):
        rig.create(rig.names.input, PARTITIONS)
        rig.create(rig.names.output, PARTITIONS)
    with WorkerProcess(ours):
        delays = measure_delays(ours, PARTITIONS, rate)
    with quix(peer, 0.1):
        peer_delays = measure_delays(peer, PARTITIONS, rate)
    for rank in (50, 99):
        own, other = (1000 * np.percentile(each, rank) for each in (delays, peer_delays))
        path = f"daemon, p{rank} delay at {rate:,} events a second"
        yield Row(path, own, "ms", "Quix Streams, 0.1 s commits", other)


def memory(make_rig: MakeRig) -> Iterator[Row]:
    rig, events, samples = make_rig("memory"), 10_000_000, []
    fill(rig, search_log(events, 50, 5 * DAY_S))
    with WorkerProcess(rig) as worker:

        def sample(done: int) -> None:
            page = worker.get("/metrics")[1]
            samples.append(
                (done, float(page.split("\nprocess_resident_memory_bytes ")[1].split()[0]))
            )

        seconds = seconds_to_drain(rig, sample)
    yield Row("daemon, a backlog of 10 million events", seconds)
    for millions in (2, 10):
        peak = max(size for done, size in samples if done < (millions + 0.1) * 10**6)
        yield Row(
            f"daemon, peak memory over the first {millions} million of them", peak / 1e9, "GB"
        )


def recovery(make_rig: MakeRig) -> Iterator[Row]:
    """From being given the partitions until the last is ready."""
    rig = make_rig("recovery")
    fill(rig, search_log(1_000_000, 1, 600))
    with WorkerProcess(rig) as worker:
        seconds_to_drain(rig)
        worker.terminate()
    with WorkerProcess(rig) as worker:
        eventually(lambda: worker.log().count("partition started") == PARTITIONS)
        worker.terminate()
    lines = [
        line
        for line in map(json.loads, worker.log().splitlines())
        if "partition" in line["message"]
    ]
    if sum(line.get("live_keys", 0) for line in lines) != 1_000_000:
        raise RuntimeError(f"not every key was restored: {worker.log()}")
    first, *_, last = (datetime.fromisoformat(line["time"]) for line in lines)
    seconds, reading = (last - first).total_seconds(), asyncio.run(seconds_to_read_state(rig))
    yield Row("daemon, recovering a million keys", seconds, "s", "aiokafka, reading only", reading)


async def seconds_to_read_state(rig: Rig) -> float:
    options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
    consumer = AIOKafkaConsumer(bootstrap_servers=rig.address, fetch_max_wait_ms=10, **options)
    places = [TopicPartition(rig.names.state, number) for number in range(PARTITIONS)]
    consumer.assign(places)
    gc.disable()
    async with consumer:
        began = time.perf_counter()
        for place, end in (await consumer.end_offsets(places)).items():
            while await consumer.position(place) < end:
                await consumer.getmany(timeout_ms=10)
        seconds = time.perf_counter() - began
    gc.enable()
    return seconds


PARTS = {part.__name__: part for part in (throughput, delay, memory, recovery)}


def run(scratch: Path, parts: list[str] | None = None) -> Iterator[Row]:
    quieten_client_logs()
    with Broker(warm_up_fast=False) as broker:
        for part in parts or PARTS:
            yield from PARTS[part](partial(Rig, broker.address, scratch))


if __name__ == "__main__":
    main(partial(run, parts=sys.argv[1:]))
