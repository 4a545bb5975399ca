"""Progress bars, reports and counts, for a person at a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from stream_hmm.cli.text import tell
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.report import Progress, Report, no_progress
from stream_hmm.text import format_cell, printable


@contextmanager
def progress_bar(*, wanted: bool = True) -> Iterator[Progress]:
    """A bar on standard error, if that is a terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield no_progress
        return
    from rich.console import Console
    from rich.progress import Progress as Bars

    with Bars(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        bar = bars.add_task("Starting", total=None)

        def show(task: str, done: int, total: int) -> None:
            bars.update(bar, description=task, completed=done, total=total)

        yield show


def show_report(report: Report, *, stderr: bool = False) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # Rich would fold a table that goes to a file at 80 columns.
    for table in report.tables.values():
        names = list(dict.fromkeys(name for row in table.rows for name in row))
        texts = {name for row in table.rows for name in row if isinstance(row[name], str)}
        columns = [
            Column(printable(name), justify="left" if name in texts else "right", overflow="fold")
            for name in names
        ]
        grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
        for row in table.rows:
            grid.add_row(*(format_cell(row.get(name)) for name in names))
        console.print(printable(table.title), style="bold")
        console.print(grid, "")
    for note in report.notes:
        console.print(printable(note))


def show_counts(counts: Counts) -> None:
    tell(str(counts))
    if counts.ignored:
        tell(f"ignored: {counts.describe_ignored(most=len(counts.ignored))}")
    if counts.evicted:
        tell(f"{counts.evicted:,} keys were closed early to stay within max_live_keys")
