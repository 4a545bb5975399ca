"""`stream-hmm replay`."""

import signal
from pathlib import Path
from typing import Any

import click

from stream_hmm.cli import options
from stream_hmm.cli.text import tell
from stream_hmm.garbage import collect_garbage_rarely


@click.command("replay")
@options.monitor
@options.paths
@options.model
@click.option("--out", type=options.FILE, help="Write JSON Lines here, not to standard output.")
@options.emit
@options.input_format
@options.rejects
@click.option("--follow", is_flag=True, help="Keep reading as the file grows and rotates.")
@options.speed
@click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep checkpoints in this folder, and resume from them.",
)
@click.option("--drift", is_flag=True, help="Also raise model.drift when the stream changes.")
def command(
    monitor: str,
    paths: tuple[Path, ...],
    model: Path | None,
    emit: str | None,
    input_format: str | None,
    **chosen: Any,
) -> None:
    """Run a monitor over recorded files, standard input or a growing file."""
    collect_garbage_rarely()
    from stream_hmm.cli.console import progress_bar, show_counts
    from stream_hmm.cli.outputs import OutputPrinter
    from stream_hmm.config.loading import load_config
    from stream_hmm.runtime.files.replay import Replay, ReplayOptions

    config = load_config(
        monitor, model=model, settings={"emit": emit}, input={"format": input_format}
    )
    wanted = ReplayOptions(**chosen)
    replay = Replay(config, paths, wanted)
    printer = OutputPrinter()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar(
            wanted=not wanted.follow and bool(wanted.out or not printer.table)
        ) as bar:
            replay.run(printer, bar, as_json=not printer.table)
    except KeyboardInterrupt:
        if not wanted.follow:
            show_counts(replay.counts)
            raise
    show_counts(replay.counts)
    for remark in replay.monitor.remarks():
        tell(remark)
