"""docker/compose.yaml, as Compose itself reads it. No engine is needed for that."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def services():
    if not shutil.which("docker-compose") and os.environ.get("CI") != "true":
        pytest.skip("needs docker-compose")
    command = ["docker-compose", "-f", ROOT / "docker" / "compose.yaml", "config", "--format=json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]
