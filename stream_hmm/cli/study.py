"""`stream-hmm study`."""

from importlib.util import find_spec
from pathlib import Path

import click

from stream_hmm.cli import options
from stream_hmm.cli.text import tell
from stream_hmm.errors import InputError

_EXTRA = ("matplotlib", "statsmodels")


@click.command("study")
@options.monitor
@options.paths
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="study",
    show_default=True,
    help="The folder for the report, its tables and the refitted model.",
)
@click.option(
    "--system-log", type=options.FILE, help="A second log of the same sessions, to merge by time."
)
@options.labels
@options.input_format
@options.rejects
def command(
    monitor: str,
    paths: tuple[Path, ...],
    out: Path,
    system_log: Path | None,
    labels: Path | None,
    input_format: str | None,
    rejects: Path | None,
) -> None:
    """Choose a model's size, refit it, compare groups, and write a report."""
    if not all(map(find_spec, _EXTRA)):
        raise InputError("study needs an extra: pip install 'stream-hmm[studies]'")
    from stream_hmm.cli.console import progress_bar, show_report
    from stream_hmm.cli.labelled import read_labelled
    from stream_hmm.config.loading import load_config
    from stream_hmm.runtime.files.output_file import check_target
    from stream_hmm.studies.folder import REPORT, prepare_folder, write_study
    from stream_hmm.studies.inputs import reading_config
    from stream_hmm.studies.study import run_study

    config = load_config(monitor, input={"format": input_format})
    reading = reading_config(config)
    prepare_folder(out, [*paths, system_log, labels, rejects, config.file])
    check_target(out / REPORT, paths)
    with progress_bar() as progress:
        events = read_labelled(reading, paths, progress, labels, rejects)
        system = reading.model_copy(update={"input": config.study.system_input})
        second = read_labelled(system, [system_log], progress) if system_log else None
        study = run_study(config, events, progress, system_log=second)
    monitors = write_study(study, out)
    show_report(study.summary())
    tell(f"wrote {out / REPORT}; to run a model: stream-hmm replay {monitors[0]} PATH")
