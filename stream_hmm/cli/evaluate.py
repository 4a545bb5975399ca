"""`stream-hmm evaluate`."""

from pathlib import Path

import click

from stream_hmm.cli import options


@click.command("evaluate")
@options.monitor
@options.paths
@click.option("--json", "as_json", is_flag=True, help="Print the results as one JSON object.")
@options.labels
@options.input_format
@options.rejects
def command(
    monitor: str,
    paths: tuple[Path, ...],
    as_json: bool,
    labels: Path | None,
    input_format: str | None,
    rejects: Path | None,
) -> None:
    """Train and score on held-out parts of the input, beside baselines."""
    from pydantic_core import to_json

    from stream_hmm.cli.console import progress_bar, show_report
    from stream_hmm.cli.labelled import read_labelled
    from stream_hmm.config.loading import load_config
    from stream_hmm.config.monitors import evaluate

    config = load_config(monitor, input={"format": input_format})
    with progress_bar() as progress:
        report = evaluate(config, read_labelled(config, paths, progress, labels, rejects), progress)
    if as_json:
        click.echo(to_json(report.as_json(), inf_nan_mode="null"))
    else:
        show_report(report)
