"""`stream-hmm train`."""

from pathlib import Path

import click

from stream_hmm.cli import options
from stream_hmm.cli.text import tell


@click.command("train")
@options.monitor
@options.paths
@click.option("--out", type=options.FILE, required=True, help="Where to write the model.")
@options.labels
@options.input_format
@options.rejects
def command(
    monitor: str,
    paths: tuple[Path, ...],
    out: Path,
    labels: Path | None,
    input_format: str | None,
    rejects: Path | None,
) -> None:
    """Fit a monitor's model to recorded events."""
    from stream_hmm.cli.console import progress_bar, show_report
    from stream_hmm.cli.labelled import read_labelled
    from stream_hmm.config.loading import load_config
    from stream_hmm.config.monitors import train
    from stream_hmm.runtime.files.output_file import check_target

    config = load_config(monitor, input={"format": input_format})
    check_target(out, [*paths, labels, rejects, config.file])
    with progress_bar() as progress:
        events = read_labelled(config, paths, progress, labels, rejects)
        model, report = train(config, events, progress)
    model.save(out)
    show_report(report, stderr=True)
    tell(f"wrote model {model.fingerprint} to {out}")
