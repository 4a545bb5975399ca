"""The real command, as a user runs it."""

import json
import re
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

COMMAND = Path(sys.executable).with_name("stream-hmm")
DEADLINE_S = 180


class Dashboard:
    def __init__(self, folder, *arguments, **options):
        command = [COMMAND, *map(str, arguments)]
        self.process = subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, **options)
        said = []
        for line in self.process.stderr:
            said.append(line.decode())
            if found := re.search(r"http://\S+", said[-1]):
                self.url = found[0]
                return
        raise AssertionError(said)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.__exit__(*error)

    def call(self, path, body=None):
        data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        request = urllib.request.Request(f"{self.url}api/{path}", data, headers)
        with opener.open(request, timeout=DEADLINE_S) as response:
            return json.load(response)

    def state_once(self, holds, query="view=queue"):
        deadline = time.monotonic() + DEADLINE_S
        while not holds(state := self.call(f"state?{query}")):
            assert time.monotonic() < deadline, state
            time.sleep(0.2)
        return state

    def stop(self):
        """What it went on to say, once it has ended cleanly."""
        self.process.terminate()
        assert self.process.wait(DEADLINE_S) == 0
        return self.process.stderr.read().decode()
