"""Whole logs through `publish` or kcat, `run` and `subscribe`, against `replay`."""

import gzip
import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from benchmarks.harness import DATA, SAMPLES
from tests.kafka.commands import invoke, json_lines
from tests.kafka.rig import assert_same_as_replay
from tests.kafka.workers import run_until_drained

CONFIGS = Path(__file__).parents[2] / "configs"
LOGS = [
    ("rumours", SAMPLES / "posts.jsonl"),
    ("search", SAMPLES / "search.jsonl"),
    *(("rumours", log) for log in DATA.glob("rumours/pheme5.jsonl.gz")),
    *(("search", log) for log in DATA.glob("search/pathak2024.jsonl.gz")),
]


def lines_of(log):
    content = log.read_bytes()
    return (gzip.decompress(content) if log.suffix == ".gz" else content).splitlines()


def with_publish(rig, log):
    invoke("publish", rig.file, log)


def with_kcat(rig, log):
    """The lines as they are, labels and all, under librdkafka's partitioner."""
    if not shutil.which("kcat") and os.environ.get("CI") != "true":
        pytest.skip("needs kcat")
    key = rig.config.settings.event_schema().key
    keyed = b"".join(b"%b\t%b\n" % (json.loads(line)[key].encode(), line) for line in lines_of(log))
    rig.create(rig.names.input)
    options = [
        "-b",
        rig.address,
        "-t",
        rig.names.input,
        "-K",
        "\t",
        "-X",
        "enable.idempotence=true",
    ]
    subprocess.run(["kcat", "-P", *options], input=keyed, check=True)


@pytest.mark.parametrize("produce", [with_publish, with_kcat])
@pytest.mark.parametrize(("monitor", "log"), LOGS, ids=[log.name for _, log in LOGS])
def test_kafka_gives_the_results_of_replay(make_rig, tmp_path, monitor, log, produce):
    actions = tomllib.loads((CONFIGS / "pathak2024.toml").read_text())["search"]["actions"]
    mapping = "".join(f"{name} = {json.dumps(value)}\n" for name, value in actions.items())
    rig = make_rig(monitor, f"[search.actions]\n{mapping}")

    produce(rig, log)
    counts = run_until_drained(rig)
    committed = invoke("subscribe", rig.file, "--from-beginning", "--until-end").stdout
    invoke("replay", rig.file, log, "--out", tmp_path / "replayed.jsonl")

    assert (counts.records, counts.rejected) == (len(lines_of(log)), 0)
    replayed = json_lines((tmp_path / "replayed.jsonl").read_text())
    assert_same_as_replay(json_lines(committed), replayed)
