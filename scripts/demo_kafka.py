"""`make demo-kafka`: a local broker, both daemons and the samples, with alerts as they arrive."""

import asyncio
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import click

import stream_hmm
from stream_hmm.cli.outputs import OutputPrinter
from stream_hmm.cli.text import tell
from stream_hmm.runtime.kafka.connection import quieten_client_logs
from stream_hmm.runtime.kafka.retrying import race
from tests.kafka.broker import Broker
from tests.kafka.rig import Rig
from tests.kafka.workers import COMMAND, WorkerProcess

SAMPLES = Path(stream_hmm.__file__).with_name("samples")
PARTS = {
    "rumours": ("posts.jsonl", ["rumour.flag", "rumour.cleared", "rumour.veracity"]),
    "search": ("search.jsonl", ["search.phase_change", "search.struggling"]),
}
SECONDS_A_PART = 6


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    quieten_client_logs()
    tell("The posts and search sessions in this demo are invented.")
    tell("Starting Apache Kafka on loopback. The first run fetches it, about 45 MB.")
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        broker = stack.enter_context(Broker())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        tell("Starting `stream-hmm run rumours` and `stream-hmm run search`.")
        rigs = [Rig(broker.address, folder, monitor, monitor) for monitor in PARTS]
        workers = [stack.enter_context(WorkerProcess(rig)) for rig in rigs]
        for rig, worker in zip(rigs, workers, strict=True):
            worker.get("/live")
            rig.create(rig.names.output)
            play(rig, worker)
    tell("The broker and the daemons have stopped, and their data is deleted.")


def play(rig, worker):
    """Publish one sample at a pace that can be watched, and print its alerts."""
    sample, types = PARTS[rig.config.monitor]
    events = stream_hmm.read_events(rig.config, SAMPLES / sample)
    times = events[rig.config.settings.event_schema().time]
    speed = round((times.max() - times.min()) / 1e6 / SECONDS_A_PART)
    printer = OutputPrinter()

    async def show(feed=None):
        """Until `feed` has ended or, without one, until the last alert."""
        options = {"group": f"demo.{rig.config.monitor}", "from_beginning": True, "types": types}
        async with stream_hmm.subscribe(rig.config, until_end=not feed, **options) as alerts:

            async def print_all():
                async for batch in alerts.batches():
                    printer.show(batch)

            await (race(print_all(), ended(feed)) if feed else print_all())

    click.echo(err=True)
    tell(f"stream-hmm publish {rig.config.monitor} {sample} --speed {speed}")
    command = [COMMAND, "publish", rig.file, SAMPLES / sample, "--speed", str(speed)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as feed:
        try:
            asyncio.run(show(feed))
        finally:
            feed.kill()
        said = feed.stderr.read().strip()
    if feed.returncode:
        raise SystemExit(said)
    rig.drain(worker)
    asyncio.run(show())
    tell(said)


async def ended(process):
    while process.poll() is None:
        await asyncio.sleep(0.1)


if __name__ == "__main__":
    main()
