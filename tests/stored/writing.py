"""Writes a sample of every stored format, from invented events.

Before a release that changes a format: `python -m tests.stored.writing tests/stored/vN`.
The samples of earlier releases are never rewritten.
"""

import base64
import json
import sys
from contextlib import closing
from pathlib import Path

from pydantic_core import to_json

from benchmarks.search_log import search_log
from stream_hmm import load_config, monitor_factory, train
from stream_hmm.formats.decoder import Decoder
from stream_hmm.formats.settings import InputSettings
from stream_hmm.runtime.feedback_store import Origin, Verdict, VerdictStore
from stream_hmm.runtime.files.checkpoint import Bookmark, Checkpoints
from stream_hmm.runtime.kafka.state import CHECKPOINT_KEY, Checkpoint, Owner
from tests.rumours.invented import labelled_posts

JOB = "sample"
CUSTOM = '[custom]\nstates = 2\nduration = "lognormal"\n'
VERDICT = Verdict("t0", True, "false", Origin("0123456789abcdef", "flagged", 0.9))


def owner(monitor):
    return Owner(deployment="sample", monitor=monitor, input_topic="events", partitions=1)


def open_monitor(folder):
    """The monitor for a sample's model, and a decoder that has to infer its keys."""
    config = load_config(folder / "config.toml", model=folder / "model.json")
    monitor = monitor_factory(config)()
    settings = InputSettings(infer_key=config.monitor == "rumours")
    return monitor, Decoder(monitor.schema, settings)


def write_sample(folder, kind, training, live, table=""):
    folder.mkdir(parents=True)
    (folder / "config.toml").write_text(f'monitor = "{kind}"\n{table}')
    config = load_config(folder / "config.toml")
    events = config.settings.event_schema().frame(training, labels=True)
    train(config, events)[0].save(folder / "model.json")

    lines, half = [to_json(event) + b"\n" for event in live], len(live) // 2
    monitor, decoder = open_monitor(folder)
    monitor.process_frame(decoder.lines(b"".join(lines[:half]), "events", 1).events)
    keys, snapshots = monitor.table.keys(), monitor.snapshots
    with closing(Checkpoints(folder, monitor, decoder)) as checkpoints:
        checkpoints.commit(Bookmark(job=JOB, events_done=half), set(keys))
    checkpoint = Checkpoint(
        owner=owner(kind), next_offset=half, last_record=(0, 0), clock=snapshots.save_clock()
    )
    records = [
        *zip(map(str.encode, keys), snapshots.save_keys(keys), strict=True),
        (CHECKPOINT_KEY, checkpoint.model_dump_json().encode()),
    ]
    topic = [[base64.b64encode(part).decode() for part in record] for record in records]
    (folder / "state-topic.json").write_text(json.dumps(topic, indent=0))
    (folder / "before.jsonl").write_bytes(b"".join(lines[:half]))
    (folder / "after.jsonl").write_bytes(b"".join(lines[half:]))


def write_samples(folder):
    sessions = search_log(900, 30, 20_000).to_dicts()
    live = search_log(24, 12, 1).to_dicts()
    write_sample(folder / "search", "search", sessions, live)
    write_sample(folder / "custom", "custom", sessions, live, CUSTOM)
    posts = labelled_posts(3, seed=1)
    replies = [post | {"thread_id": None} if post["parent_id"] else post for post in posts]
    write_sample(folder / "rumours", "rumours", labelled_posts(), replies)
    VerdictStore(folder / "verdicts.sqlite").add([VERDICT])


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]))
