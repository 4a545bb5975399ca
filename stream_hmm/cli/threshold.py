"""`stream-hmm threshold`."""

from pathlib import Path

import click

from stream_hmm.cli import options
from stream_hmm.cli.text import tell

_BATCH = 50_000


@click.command("threshold")
@options.monitor
@options.paths
@click.option(
    "--share",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The share of all threads to flag.",
)
@click.option("--per-hour", type=options.POSITIVE, metavar="N", help="Flags an hour, on average.")
@options.model
@options.input_format
def command(
    monitor: str,
    paths: tuple[Path, ...],
    share: float | None,
    per_hour: float | None,
    model: Path | None,
    input_format: str | None,
) -> None:
    """Find the rumour threshold that fits a budget of flags, from unlabelled posts."""
    from dataclasses import replace

    from stream_hmm.cli.console import progress_bar, show_counts
    from stream_hmm.config.loading import load_config
    from stream_hmm.config.monitors import load_model
    from stream_hmm.rumours.budget import Survey
    from stream_hmm.rumours.model import RumourModel
    from stream_hmm.runtime.files.rejects import RejectLog
    from stream_hmm.runtime.files.sources import read_recording

    if (share is None) == (per_hour is None):
        raise click.UsageError("give either --share or --per-hour")
    config = load_config(monitor, model=model, input={"format": input_format})
    loaded = load_model(config)
    if not isinstance(loaded, RumourModel):
        raise click.UsageError("only the rumour monitor has a threshold")
    with progress_bar() as progress:
        recording = read_recording(config, paths, RejectLog(None), progress)
    show_counts(replace(recording.counts, processed=len(recording)))
    survey = Survey(loaded, config.rumours, recording.batches(_BATCH))
    budget = survey.budget(share * survey.threads if share else (per_hour or 0) * survey.hours)
    tell(
        f"These settings flag {budget.flags:,} of the sample's {survey.threads:,} threads, "
        f"which open over {survey.hours:,.1f} hours."
    )
    click.echo(f"[rumours]\nthreshold = {budget.threshold!r}\nflag_rate = {budget.flag_rate:.4g}")
