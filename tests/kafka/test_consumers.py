"""The programs in consumers/, killed and started again on a real broker."""

import json
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from consumers import archive, webhook
from tests.consumers.receiver import Receiver, flag
from tests.kafka.commands import running
from tests.kafka.rig import eventually


@pytest.fixture
def rig(make_rig):
    rig = make_rig("rumours", session_timeout_s=2)
    rig.create(rig.names.output, partitions=1)
    return rig


def emit(rig, outputs):
    rig.send([(b"key", json.dumps(output).encode()) for output in outputs], rig.names.output)


def finish(program, *arguments, env=None):
    result = CliRunner().invoke(program.main, [*map(str, arguments), "--until-end"], env=env)
    assert result.exit_code == 0, result.output


def test_the_webhook_gets_the_flag_that_was_failing_at_a_kill(rig, name):
    flags = [flag("a"), flag("b"), flag("c")]
    emit(rig, [flag("stale", age_s=7200), {"type": "model.drift"}, *flags])
    with Receiver(200, *[503] * 100) as receiver:
        env, arguments = {"WEBHOOK_URL": receiver.url}, (rig.file, "--group", name)
        with running(webhook.__file__, *arguments, program=sys.executable, env=os.environ | env):
            eventually(lambda: len(receiver.requests) >= 3)
        refused = len(receiver.requests)
        receiver.statuses.clear()
        finish(webhook, *arguments, env=env)
    first, *rest = (each["id"] for each in flags)
    assert receiver.keys[:3] == [first, rest[0], rest[0]]
    assert receiver.keys[refused:][-2:] == rest


def archived(path: Path):
    with closing(sqlite3.connect(path)) as database:
        tables = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'outputs'").fetchall()
        return tables and [key for (key,) in database.execute("SELECT key FROM outputs")]


def test_the_archive_has_every_output_once_after_a_kill(rig, tmp_path):
    threads, path = [f"t{number:04}" for number in range(2000)], tmp_path / "alerts.db"
    emit(rig, map(flag, threads[:500]))
    with running(archive.__file__, rig.file, path, program=sys.executable):
        eventually(lambda: archived(path))
        emit(rig, map(flag, threads[500:]))
    finish(archive, rig.file, path)
    assert sorted(archived(path)) == threads
    finish(archive, rig.file, tmp_path / "another.db")
    assert sorted(archived(tmp_path / "another.db")) == threads
