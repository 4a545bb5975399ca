"""`stream-hmm demo`."""

import sys
import time
from pathlib import Path
from typing import Any

import click

from stream_hmm.cli.text import tell
from stream_hmm.stream.counts import Counts

_SAMPLES = Path(__file__).parents[1] / "samples"
_PARTS = (
    ("rumours", "posts.jsonl", "Threads: a flag can come from the fifth post on."),
    ("search", "search.jsonl", "Search sessions: the phase, and the time to the next mark."),
)
_SECONDS_A_PART = 4
_ESTIMATES_SHOWN = 12


@click.command("demo")
@click.option("--web", is_flag=True, help="Show the samples on the dashboard.")
def command(web: bool) -> None:
    """Run both monitors on small invented samples."""
    tell("The posts and search sessions in this demo are invented.")
    if web:
        from stream_hmm.cli.dashboard import show_samples

        show_samples(_SAMPLES)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # A first run compiles each monitor's kernels, which only separate processes can overlap.
    with ProcessPoolExecutor(len(_PARTS), get_context("spawn")) as pool:
        replays = [pool.submit(_replay, monitor, _SAMPLES / name) for monitor, name, _ in _PARTS]
        for (*_, heading), replay in zip(_PARTS, replays, strict=True):
            tell("")
            tell(heading)
            _play(*replay.result())
    tell("")
    tell("Next: `stream-hmm demo --web`, or `stream-hmm replay rumours|search FILE`.")


def _replay(monitor: str, sample: Path) -> tuple[list[dict[str, Any]], Counts]:
    from stream_hmm.config.loading import load_config
    from stream_hmm.runtime.files.replay import Replay, ReplayOptions

    replay = Replay(load_config(monitor), [sample], ReplayOptions())
    rows: list[dict[str, Any]] = []
    replay.run(rows.extend)
    return rows, replay.counts


def _play(rows: list[dict[str, Any]], counts: Counts) -> None:
    from stream_hmm.cli.console import show_counts
    from stream_hmm.cli.outputs import OutputPrinter

    printer = OutputPrinter()
    rows = _highlights(rows) if printer.table else rows
    for row in rows:
        printer.show([row])
        time.sleep(_SECONDS_A_PART / len(rows) if sys.stdout.isatty() else 0)
    show_counts(counts)


def _highlights(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """What fits on a screen: every alert, and the start of one session event by event."""
    estimates = [row for row in rows if row["type"] == "search.estimate"]
    followed = [row for row in estimates if row["session_id"] == estimates[0]["session_id"]]
    routine = ("search.estimate", "search.closed", "rumour.closed")
    return [row for row in rows if row["type"] not in routine or row in followed[:_ESTIMATES_SHOWN]]
