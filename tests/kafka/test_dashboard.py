import json
import socket

from tests.dashboard.process import Dashboard
from tests.dashboard.test_command import POSTS
from tests.kafka.workers import WorkerProcess


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def test_it_shows_the_daemon_and_takes_each_verdict_from_a_topic_once(make_rig, name, tmp_path):
    settings = f'[dashboard]\nport = 0\nverdict_topic = "{name}.verdicts"\n'
    rig = make_rig("rumours", settings, metrics_address=free_address())
    posts = [json.loads(line) for line in POSTS.read_text().splitlines()]
    with Dashboard(tmp_path, "dashboard", rig.file) as dashboard:
        dashboard.state_once(lambda state: len(state["health"]["problems"]) == 3)
        rig.send_events(posts)
        rig.send([(b"key", b"not JSON")])
        with WorkerProcess(rig) as worker:
            rig.drain(worker)
            flags = [output for output in rig.outputs() if output["type"] == "rumour.flag"]
            vitals = {"events": len(posts), "rejects": 1, "lag": 0}
            state = dashboard.state_once(
                lambda state: (
                    vitals.items() <= state["health"].items()
                    and state["counts"]["queue"] + state["counts"]["cleared"] == len(flags)
                )
            )
            assert state["health"]["live_keys"] == len({post["thread_id"] for post in posts})

        verdict = {"thread_id": flags[0]["thread_id"], "is_rumour": True}
        rig.send([(b"key", b"{}"), (b"key", json.dumps(verdict).encode())], f"{name}.verdicts")
        dashboard.state_once(lambda state: state["scores"]["precision"] == 1)
        dashboard.call("verdict", verdict | {"is_rumour": False})
        assert "not a verdict: thread_id" in dashboard.stop()

    with Dashboard(tmp_path, "dashboard", rig.file) as dashboard:
        later = {"thread_id": flags[1]["thread_id"], "is_rumour": False}
        rig.send([(b"key", json.dumps(later).encode())], f"{name}.verdicts")
        state = dashboard.state_once(lambda state: state["scores"]["flags_judged"] == 2)
        assert state["scores"]["precision"] == 0
