import json
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from consumers import archive
from tests.consumers.receiver import flag

QUERIES = Path(archive.__file__).with_name("queries.sql").read_text().split(";")[:-1]


@pytest.fixture
def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(archive.TABLES)
        yield connection


def test_each_output_is_kept_once_and_as_it_came(database):
    drift = {"type": "model.drift", "id": "d", "time": "2024-01-01T00:00:00Z"}
    outputs = [flag("a'); DROP TABLE outputs; --", "it's \0 ☃"), flag("007"), drift]
    archive.store(database, outputs[:2], "thread_id")
    archive.store(database, outputs[1:], "thread_id")
    rows = database.execute("SELECT key, body FROM outputs ORDER BY rowid").fetchall()
    assert [(key, json.loads(body)) for key, body in rows] == [
        (output.get("thread_id"), output) for output in outputs
    ]


def test_a_file_keeps_its_group(database):
    assert archive.own_group(database) == archive.own_group(database)


def test_the_example_queries_on_the_samples_outputs(database, sample_outputs):
    alerts, estimates = sample_outputs["rumours"], sample_outputs["search"]
    archive.store(database, alerts, "thread_id")
    archive.store(database, estimates, "session_id")
    latest, daily, verdicts, phases = (database.execute(query).fetchall() for query in QUERIES)

    flags = [alert for alert in alerts if alert["type"] == "rumour.flag"]
    last = max(flags, key=lambda alert: alert["time"])
    assert latest[0] == (
        last["time"],
        last["thread_id"],
        last["p_rumour"],
        last["posts"][0]["text"],
    )
    assert sum(raised for _, raised, _ in daily) == len(flags)
    assert {thread: verdict for thread, verdict, _ in verdicts} == {
        a["thread_id"]: a["veracity"] for a in alerts if a["type"] == "rumour.veracity"
    }
    assert {phase: events for phase, events, _ in phases} == Counter(
        output["phase"] for output in estimates if output["type"] == "search.estimate"
    )
