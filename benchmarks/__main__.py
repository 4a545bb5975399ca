"""Runs the named benchmarks, or all of them, each in a process of its own."""

import subprocess
import sys

BENCHMARKS = (
    *("search", "rumours", "daemon", "library", "library_fitting", "monitors"),
    *("commands", "formats", "stages", "publish", "dashboard", "studies"),
)

for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
