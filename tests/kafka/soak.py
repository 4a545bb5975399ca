"""Breaks two workers and their broker at random, then compares their outputs with a replay's.

python -m tests.kafka.soak [FAULTS] [--seed N] [--monitor search|rumours]
"""

import argparse
import asyncio
import json
import random
import signal
import subprocess
import tempfile
import threading
import time
import zlib
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from stream_hmm.runtime.kafka.connection import quieten_client_logs
from stream_hmm.runtime.kafka.retrying import persist
from stream_hmm.runtime.kafka.transactions import commit, pack, transactional_producer
from tests.kafka import traffic
from tests.kafka.broker import Broker
from tests.kafka.rig import Rig, assert_same_as_replay, eventually
from tests.kafka.workers import COMMAND, WorkerProcess

PARTITIONS = 4
FAULT_WEIGHTS = {"kill": 8, "freeze": 6, "join_and_leave": 4, "kill_all": 1, "kill_broker": 1}
_SESSION_TIMEOUT_S = 3
_CHUNK_EVENTS, _CHUNK_S = 30, 0.03
_BAD = b"not json "
# Compaction then runs all through the soak, so restores meet its gaps.
_EAGER_COMPACTION = {"cleanup.policy": "compact", "segment.ms": "5000"}


class Feed:
    """Keeps input coming, some of it bad. What ends up committed in the topic is the input."""

    def __init__(self, rig, seed):
        self._rig, self._topic = rig, rig.create(rig.names.input, PARTITIONS)
        self._key = rig.config.settings.event_schema().key
        self._events = (traffic.posts if self._key == "thread_id" else traffic.search_events)(seed)
        self.stopping = threading.Event()
        feeding = persist(self._feed, "the feed")
        self._thread = threading.Thread(target=asyncio.run, args=[feeding], daemon=True)
        self._thread.start()

    def stop(self):
        self.stopping.set()
        self._thread.join()

    async def _feed(self):
        async with transactional_producer(self._rig.config.kafka, self._topic.name) as producer:
            while not self.stopping.is_set():
                await asyncio.gather(commit(producer, self._chunk()), asyncio.sleep(_CHUNK_S))

    def _chunk(self):
        shares = [([], []) for _ in range(PARTITIONS)]
        for event in traffic.take(self._events, _CHUNK_EVENTS):
            key, value = event[self._key].encode(), json.dumps(event).encode()
            keys, values = shares[zlib.crc32(key) % PARTITIONS]
            keys.append(key)
            values.append(value if zlib.crc32(value) % 100 else _BAD + value)
        return [pack(self._topic, number, *share) for number, share in enumerate(shares)]


class Soak:
    def __init__(self, broker, make_rig, monitor, seed):
        self._broker, self._seed, self._chance = broker, seed, random.Random(seed)
        settings = f'[{monitor}]\nemit = "all"\n'
        self._rig = make_rig(monitor, settings, session_timeout_s=_SESSION_TIMEOUT_S)
        self._cleanup, self._workers = ExitStack(), []

    def run(self, faults, report=lambda fault: None):
        """Raise `AssertionError` unless every output and dead letter was committed once."""
        self._rig.create(self._rig.names.state, PARTITIONS, _EAGER_COMPACTION)
        with self._cleanup:
            feed = Feed(self._rig, self._seed)
            self._cleanup.callback(feed.stopping.set)
            self._add_workers(2)
            for fault in faults:
                self._await_recovery()
                time.sleep(self._chance.random() * 0.3)
                getattr(self, fault)()
                report(fault)
            self._await_recovery()
            feed.stop()
            self._rig.drain(*self._workers)
            for worker in self._workers:
                worker.terminate()
        return self._verify()

    def kill(self):
        self._pick().kill()
        self._add_workers(1)

    def kill_all(self):
        while self._workers:
            self._pick().kill()
        self._add_workers(2)

    def freeze(self):
        """Past its session timeout, so that it wakes with stale state and a stale assignment."""
        frozen = self._pick()
        frozen.process.send_signal(signal.SIGSTOP)
        self._await_recovery()
        frozen.process.send_signal(signal.SIGCONT)
        self._workers.append(frozen)

    def join_and_leave(self):
        self._add_workers(1)
        self._await_recovery()
        self._pick().terminate()

    def kill_broker(self):
        self._broker.kill()
        time.sleep(self._chance.random() * 5)
        self._broker.start()

    def _pick(self):
        return self._workers.pop(self._chance.randrange(len(self._workers)))

    def _add_workers(self, count):
        for _ in range(count):
            self._workers.append(self._cleanup.enter_context(WorkerProcess(self._rig)))

    def _await_recovery(self):
        def shared_out():
            shares = [worker.partitions() for worker in self._workers]
            return all(shares) and sorted(n for s in shares for n in s) == [*range(PARTITIONS)]

        def advanced():
            for worker in self._workers:
                worker.assert_running()
            now = self._rig.group_offsets()
            return all(now.get(number, 0) > end for number, end in ends.items())

        eventually(shared_out, "the workers to share the partitions")
        ends = eventually(self._rig.input_ends)
        eventually(advanced, "every partition to commit new input")

    def _verify(self):
        rig, log = self._rig, self._rig.file.with_suffix(".jsonl")
        records = rig.read(rig.names.input)
        log.write_bytes(b"".join(r.value + b"\n" for r in records if not r.value.startswith(_BAD)))
        replay = subprocess.run([COMMAND, "replay", rig.file, log], capture_output=True, check=True)
        outputs = rig.outputs()
        assert_same_as_replay(outputs, map(json.loads, replay.stdout.splitlines()))
        bad = sorted(record.value for record in records if record.value.startswith(_BAD))
        assert sorted(letter.value for letter in rig.read(rig.names.dead_letters)) == bad
        aborted = len(rig.read(rig.names.output, "read_uncommitted")) - len(outputs)
        return (
            f"{len(records):,} records gave {len(outputs):,} outputs and {len(bad):,} dead "
            f"letters, none lost or repeated; {aborted:,} more outputs were written and aborted"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("faults", type=int, nargs="?", default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--monitor", choices=["search", "rumours"], default="search")
    options = parser.parse_args()
    quieten_client_logs()
    faults = random.Random(options.seed).choices(
        list(FAULT_WEIGHTS), list(FAULT_WEIGHTS.values()), k=options.faults
    )
    began, numbers = time.monotonic(), iter(range(1, options.faults + 1))

    def report(fault):
        print(f"{time.monotonic() - began:6.0f} s  {next(numbers):4}  {fault}", flush=True)

    folder = Path(tempfile.mkdtemp(prefix="soak-"))
    print(f"The workers' logs are in {folder}", flush=True)
    with Broker(properties={"log.cleaner.backoff.ms": 2000}) as broker:
        make_rig = partial(Rig, broker.address, folder, "soak")
        result = Soak(broker, make_rig, options.monitor, options.seed).run(faults, report)
    print(f"Seed {options.seed}, {dict(Counter(faults))}: {result}.")


if __name__ == "__main__":
    main()
