"""The commands around the daemon, in this process or in one that a test can kill."""

import gc
import json
import signal
import subprocess
from contextlib import contextmanager

from click.testing import CliRunner

from stream_hmm.cli import main
from tests.kafka.rig import eventually
from tests.kafka.workers import COMMAND


def invoke(*arguments, status=0):
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    thresholds = gc.get_threshold()
    try:
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    finally:
        gc.set_threshold(*thresholds)
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert result.exit_code == status, result.stderr
    return result


@contextmanager
def running(*arguments, program=COMMAND, **options):
    """A process that is killed on the way out."""
    with subprocess.Popen([program, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def write_events(path, events):
    path.write_text("".join(f"{json.dumps(event)}\n" for event in events))
    return path


def published(rig, count):
    """The events in the input topic, partition by partition, once `count` are committed."""
    eventually(lambda: len(rig.read(rig.names.input)) >= count, f"{count} events")
    return [json.loads(record.value) for record in rig.read(rig.names.input)]


def grouped(events, key, field):
    groups = {}
    for event in events:
        groups.setdefault(event[key], []).append(event[field])
    return groups
