"""The time from producing an event to reading its committed estimate, at a steady rate."""

import asyncio
import time
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import polars as pl
from aiokafka import AIOKafkaProducer

from benchmarks.search_log import ACTIONS
from stream_hmm.arrays import Floats
from stream_hmm.runtime.kafka.reader import reading
from tests.kafka.rig import Rig

SESSIONS = 2000
TICK_S = 0.01
WARM_UP_S, MEASURED_S = 25, 25
TICKS = round((WARM_UP_S + MEASURED_S) / TICK_S)
_ESTIMATE = '"search.estimate"'

Arrivals = list[tuple[float, bytes]]


def measure_delays(rig: Rig, partitions: int, rate: int) -> Floats:
    """Seconds for each event after the warm-up, from when it was due. Its timestamp says when."""
    arrivals: Arrivals = []
    began, each = time.time(), round(rate * TICK_S / partitions)

    missing = Counter(estimates=each * partitions * TICKS)

    async def exchange() -> None:
        listeners = [_listen(rig, number, missing, arrivals) for number in range(partitions)]
        async with asyncio.timeout(3 * TICKS * TICK_S):
            await asyncio.gather(_produce(rig, partitions, each, began), *listeners)

    asyncio.run(exchange())
    lines = pl.DataFrame(arrivals, ["arrived", "line"], orient="row").with_columns(
        pl.col("line").cast(pl.String).str.split("\n")
    )
    stamp = pl.col("line").str.extract(f'{_ESTIMATE}.*?"time":"([^"]+)"')
    due = stamp.str.to_datetime("%Y-%m-%dT%H:%M:%S%.fZ").dt.epoch("us") / 1e6
    estimates = lines.explode("line").select("arrived", due=due)
    measured = estimates.filter(pl.col("due") >= began + WARM_UP_S)
    return (measured["arrived"] - measured["due"]).to_numpy()


async def _produce(rig: Rig, partitions: int, each: int, began: float) -> None:
    random = np.random.default_rng(0)
    async with AIOKafkaProducer(bootstrap_servers=rig.address, enable_idempotence=True) as producer:
        for tick in range(TICKS):
            due = began + tick * TICK_S
            await asyncio.sleep(due - time.time())
            stamp = f"{datetime.fromtimestamp(due, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
            for partition in range(partitions):
                batch = producer.create_batch()
                draws = random.integers([SESSIONS // partitions, len(ACTIONS)], size=(each, 2))
                for session, action in draws.tolist():
                    key, name = f"session-{partition}-{session}", ACTIONS[action]
                    value = f'{{"session_id":"{key}","timestamp":"{stamp}","action":"{name}"}}'
                    batch.append(timestamp=None, key=key.encode(), value=value.encode())
                await producer.send_batch(batch, rig.names.input, partition=partition)


async def _listen(rig: Rig, partition: int, missing: Counter[str], arrivals: Arrivals) -> None:
    """Lines are only kept here: parsing them would take CPU from what is being measured."""
    async with reading(rig.config.kafka) as reader:
        outputs = reader(rig.names.output, partition)
        while missing["estimates"] > 0:
            if records := await outputs.read(100_000):
                lines = b"\n".join([record.value for record in records])
                arrivals.append((time.time(), lines))
                missing["estimates"] -= lines.count(_ESTIMATE.encode())
