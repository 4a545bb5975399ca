"""Workers to test with: the real command in a process or, quicker, a daemon in a thread."""

import asyncio
import json
import subprocess
import sys
import tempfile
import threading
import urllib.error
import urllib.request
from concurrent.futures import Future
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from stream_hmm.config.loading import load_config
from stream_hmm.config.monitors import monitor_factory
from stream_hmm.runtime.kafka.daemon import Daemon
from tests.kafka.rig import DEADLINE_S, eventually

COMMAND = Path(sys.executable).with_name("stream-hmm")


class WorkerProcess:
    def __init__(self, rig, *options, env=None):
        with tempfile.NamedTemporaryFile(suffix=".log", dir=rig.file.parent, delete=False) as log:
            self._log = Path(log.name)
            command = [COMMAND, "run", rig.file, *options]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=env)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def log(self):
        return self._log.read_text()

    def assert_running(self):
        assert self.process.poll() is None, self.log()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def terminate(self):
        self.assert_running()
        self.process.terminate()
        assert self.process.wait(DEADLINE_S) == 0, self.log()

    def get(self, path):
        """The status and the text of one of its pages."""
        address = eventually(self._metrics_address, "the worker to start")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            answer = opener.open(address + path, timeout=DEADLINE_S)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            return answer.status, answer.read().decode()

    def metric(self, name, label="deployment"):
        """Its values, by one of its labels."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [sample for family in families for sample in family.samples]
        return {sample.labels[label]: sample.value for sample in samples if sample.name == name}

    def partitions(self):
        return set(map(int, self.metric("stream_hmm_live_keys", "partition")))

    def _metrics_address(self):
        self.assert_running()
        lines = [line for line in self.log().split("\n")[:-1] if '"metrics": ' in line]
        return lines and json.loads(lines[0])["metrics"]


class WorkerThread:
    """Leaving `with` stops it, and raises whatever ended it."""

    def __init__(self, rig, *, accept_lost_input=False, **overrides):
        config = load_config(rig.file, **overrides)
        self.daemon = Daemon(config, monitor_factory(config), accept_lost_input=accept_lost_input)
        self._outcome, self._stopping = Future(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.join()

    def join(self):
        self._outcome.result(DEADLINE_S)

    def assert_running(self):
        assert not self._outcome.done(), self._outcome.exception()

    def _run(self):
        async def run_until_told():
            running = asyncio.create_task(self.daemon.run())
            while not (await asyncio.wait([running], timeout=0.05))[0]:
                if self._stopping.is_set():
                    self.daemon.stop()
            return running.result()

        try:
            self._outcome.set_result(asyncio.run(run_until_told()))
        except BaseException as error:
            self._outcome.set_exception(error)


def run_until_drained(rig, **options):
    """The counts of a worker that has committed all the input."""
    with WorkerThread(rig, **options) as worker:
        rig.drain(worker)
    return worker.daemon.metrics.counts
