"""What every benchmark shares. A module has `run(scratch) -> Iterator[Row]` and ends in `main`."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("stream-hmm"))
DATA = Path(os.environ.get("DATA", Path(__file__).parents[2] / "shared" / "data"))
PHEME = DATA / "rumours" / "pheme5.jsonl.gz"
SAMPLES = Path(__file__).parents[1] / "stream_hmm" / "samples"

# A process starts with its parent's peak memory as its own, so a small one has to launch it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
seconds = time.perf_counter() - start
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)
"""


@dataclass(frozen=True)
class Row:
    """One measurement, with the peer's from the same run. Less is better, as for seconds."""

    path: str
    ours: float
    unit: str = "s"
    peer_name: str = ""
    peer: float | None = None

    def __str__(self) -> str:
        ours = f"| {self.path} | {_figure(self.ours)} {self.unit} |"
        if self.peer is None:
            return f"{ours} | |"
        peer = f"{self.peer_name}: {_figure(self.peer)} {self.unit}"
        return f"{ours} {peer} | {self.peer / self.ours:.1f} |"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_gb: float


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of a few runs, which leaves out compiling and other programs' noise."""
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        timings.append(time.perf_counter() - start)
    return min(timings)


def run_process(arguments: Sequence[object], env: dict[str, str] | None = None) -> Usage:
    """Time a whole process, start-up included, and fail if it does."""
    command = [sys.executable, "-c", _LAUNCHER, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}))
    if done.returncode:
        raise RuntimeError(f"{arguments} failed: {done.stderr}")
    return Usage(*map(float, done.stdout.split()))


def process_seconds(arguments: Sequence[object]) -> float:
    """The shorter of two runs, unless one is long enough for noise not to matter."""
    first = run_process(arguments).seconds
    return first if first > 20 else min(first, run_process(arguments).seconds)


def main(*benchmarks: Callable[[Path], Iterable[Row]]) -> None:
    """Print the rows as a Markdown table."""
    print("| path | stream-hmm | peer | times better |\n| --- | --- | --- | --- |", flush=True)
    for run in benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            for row in run(Path(scratch)):
                print(row, flush=True)
