"""The commands of docker/compose.yaml, run outside containers with only the addresses changed."""

import os
import subprocess
import sys
from contextlib import ExitStack

from tests.docker.compose import ROOT, services
from tests.kafka.broker import free_ports
from tests.kafka.commands import invoke, running
from tests.kafka.rig import DEADLINE_S, eventually


def local(words, port):
    """The words for this machine. The feeds go at full speed."""
    changes = {"/samples": f"{ROOT}/stream_hmm/samples", ":9464": f":{port}"}
    changes |= {"0.0.0.0": "127.0.0.1"}
    for old, new in changes.items():
        words = [word.replace(old, new) for word in words]
    return [
        "1e9" if before == "--speed" else word
        for before, word in zip(["", *words], words, strict=False)
    ]


def test_the_feeds_reach_both_daemons_and_alerts_are_printed(broker, tmp_path):
    clients = {name: each for name, each in services().items() if "build" in each}
    ports = dict(zip(clients, free_ports(len(clients)), strict=True))
    printed = tmp_path / "alerts.jsonl"
    with ExitStack() as stack:
        stdout, processes = stack.enter_context(printed.open("w")), {}
        for name, service in clients.items():
            settings = service["environment"]
            env = os.environ | dict(
                zip(settings, local(settings.values(), ports[name]), strict=True)
            )
            env["STREAM_HMM_KAFKA__BOOTSTRAP"] = broker.address
            command = local(service["command"], ports[name])
            processes[name] = stack.enter_context(running(*command, env=env, stdout=stdout))

        assert processes["feed-posts"].wait(DEADLINE_S) == 0
        assert processes["feed-search"].wait(DEADLINE_S) == 0
        eventually(lambda: "rumour.flag" in printed.read_text(), "a flag")
        for name in ("rumours", "search"):
            _, _, *arguments = local(clients[name]["healthcheck"]["test"], ports[name])
            check = [sys.executable, *arguments]
            eventually(lambda check=check: subprocess.run(check).returncode == 0, "good health")
        options = ["--bootstrap", broker.address, "--from-beginning", "--until-end"]
        eventually(lambda: "search.estimate" in invoke("subscribe", "search", *options).stdout)
