"""The command, as an operator sees it."""

import json
import os
import socket

from click.testing import CliRunner

from stream_hmm.cli import main
from tests.kafka.broker import PASSWORD, USERNAME
from tests.kafka.rig import assert_same_as_replay, by_key, eventually
from tests.kafka.traffic import replayed, search_events, take
from tests.kafka.workers import WorkerProcess

EVENTS = take(search_events(), 3000)


def invoke(*arguments):
    return CliRunner().invoke(main, ["run", *map(str, arguments)])


def test_a_secured_worker_reports_its_work_and_a_surge_and_stops_cleanly(make_rig, broker):
    rig = make_rig()
    security = {
        "BOOTSTRAP": broker.sasl_address,
        "SECURITY_PROTOCOL": "SASL_SSL",
        "CA_FILE": str(broker.certificate),
        "USERNAME": USERNAME,
        "PASSWORD": PASSWORD,
    }
    env = os.environ | {f"STREAM_HMM_KAFKA__{name}": value for name, value in security.items()}
    rig.send_events(EVENTS[:500])
    with WorkerProcess(rig, "--emit", "alerts", env=env) as worker:
        rig.drain(worker)
        assert worker.get("/health")[0] == 200
        rig.send([(b"%d" % number, b"junk") for number in range(100)])
        eventually(lambda: worker.metric("stream_hmm_records_total", "outcome")["rejected"] == 100)
        status, page = worker.get("/health")
        assert (status, worker.get("/live")[0]) == (503, 200)
        assert "were rejected" in json.loads(page)["problems"][0]

        outputs = rig.outputs()
        closed = sum(own[-1]["type"] == "search.closed" for own in by_key(outputs).values())
        keys = len({event["session_id"] for event in EVENTS[:500]})
        assert sum(worker.metric("stream_hmm_live_keys", "partition").values()) == keys - closed
        assert worker.metric("stream_hmm_lag_records", "partition") == dict.fromkeys("0123", 0)
        assert worker.metric("stream_hmm_outputs_total") == {rig.config.name: len(outputs)}
        assert worker.metric("stream_hmm_commit_seconds_count")[rig.config.name] >= 4

        rig.send_events(EVENTS[500:])
        eventually(lambda: worker.get("/health")[0] == 200)
        rig.drain(worker)
        worker.terminate()
    alerts = replayed(rig, EVENTS, settings={"emit": "alerts"})
    assert_same_as_replay(rig.outputs(), alerts)
    lines = [json.loads(line) for line in worker.log().splitlines()]
    assert "3,100 records: 3,000 processed" in lines[-1]["message"]
    assert PASSWORD not in worker.log()


def test_a_dry_run_prints_a_sample_and_writes_nothing(make_rig):
    rig = make_rig()
    assert "there is no topic" in invoke(rig.file, "--dry-run").stderr
    rig.send([(b"key", b"\0\0\0\0\x07avro")])
    result = invoke(rig.file, "--dry-run")
    assert (result.exit_code, "Schema Registry" in result.stderr) == (1, True)

    rig.send_events(EVENTS[:300])
    result = invoke(rig.file, "--dry-run")
    assert result.exit_code == 0
    assert "301 records: 300 processed, 0 ignored, 0 duplicate, 1 rejected" in result.stderr
    assert_same_as_replay(map(json.loads, result.stdout.splitlines()), replayed(rig, EVENTS[:300]))
    assert not any(map(rig.describe, (rig.names.output, rig.names.state, rig.names.dead_letters)))


def test_a_wrong_address_is_one_line(make_rig):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        with WorkerProcess(
            make_rig(), "--bootstrap", f"127.0.0.1:{held.getsockname()[1]}"
        ) as worker:
            assert worker.process.wait(60) == 1
    (line,) = worker.log().splitlines()
    assert "check the address in kafka.bootstrap" in line
