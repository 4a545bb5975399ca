"""Where a search worker's CPU time goes: each stage on its own, then a whole worker on Kafka."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.daemon import DAY_S, PARTITIONS, fill, seconds_to_drain
from benchmarks.harness import Row, main
from benchmarks.search_log import search_log
from stream_hmm import SearchMonitor
from stream_hmm.formats.decoder import Decoder
from stream_hmm.formats.settings import InputSettings
from stream_hmm.runtime.kafka.connection import quieten_client_logs
from tests.kafka.broker import Broker
from tests.kafka.rig import Rig
from tests.kafka.workers import WorkerProcess

EVENTS, BATCH = 3_000_000, 20_000


def stage_seconds(log: pl.DataFrame) -> Counter[str]:
    monitor, spent = SearchMonitor(), Counter[str]()
    decoder = Decoder(monitor.schema, InputSettings())

    def timed(stage: str, work: Callable[..., Any], *arguments: object) -> Any:
        start = time.process_time()
        result = work(*arguments)
        spent[stage] += time.process_time() - start
        return result

    for batch in log.iter_slices(BATCH):
        values = batch.to_struct().struct.json_encode().cast(pl.Binary).to_list()
        decoded = timed("decoding", decoder.records, values, "topic")
        outputs = timed("filtering", monitor.process_frame, decoded.events)
        timed("encoding", outputs.lines)
    return spent


def worker_seconds(log: pl.DataFrame, scratch: Path) -> float:
    """CPU seconds an event, once the worker has started."""
    samples = []
    with Broker(warm_up_fast=False) as broker:
        rig = Rig(broker.address, scratch, "stages")
        fill(rig, log)
        with WorkerProcess(rig) as worker:

            def sample(done: int) -> None:
                page = worker.get("/metrics")[1]
                cpu_s = float(page.split("\nprocess_cpu_seconds_total ")[1].split()[0])
                if done > PARTITIONS * BATCH:
                    samples.append((done, cpu_s))

            seconds_to_drain(rig, sample)
    return (samples[-1][1] - samples[0][1]) / (samples[-1][0] - samples[0][0])


def run(scratch: Path) -> Iterator[Row]:
    quieten_client_logs()
    log = search_log(EVENTS, 50, DAY_S)
    stage_seconds(log.head(1000))  # Loads the kernels.
    stages = {stage: seconds / EVENTS for stage, seconds in stage_seconds(log).items()}
    whole = worker_seconds(log, scratch)
    stages["the rest: Kafka's client, saving state and drift"] = whole - sum(stages.values())
    for stage, seconds in stages.items():
        yield Row(f"CPU an event, {stage}: {seconds / whole:.0%}", 1e6 * seconds, "µs")


if __name__ == "__main__":
    main(run)
