"""`stream-hmm verdicts`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_hmm.cli import options
from stream_hmm.cli.text import tell
from stream_hmm.errors import InputError

if TYPE_CHECKING:
    from stream_hmm.config.document import Config
    from stream_hmm.runtime.feedback import Scorecard

_EXISTING = click.Path(exists=True, dir_okay=False, path_type=Path)
store_option = click.option(
    "--verdicts", type=options.FILE, help="The file of verdicts. By default NAME-verdicts.sqlite."
)


@click.group("verdicts")
def command() -> None:
    """Take in, score and export moderators' verdicts."""


@command.command()
@options.monitor
@click.argument("file", type=_EXISTING)
@click.option("--alerts", type=_EXISTING, help="The monitor's outputs, in which to find the flags.")
@store_option
def add(monitor: str, file: Path, alerts: Path | None, verdicts: Path | None) -> None:
    """Save the verdicts in a table of thread_id, is_rumour and, if known, veracity."""
    import asyncio

    from stream_hmm.runtime.dashboard.panel import match_to_alerts
    from stream_hmm.runtime.feedback_input import read_verdicts
    from stream_hmm.runtime.feedback_store import VerdictStore, store_path

    config = _config(monitor, verdicts)
    found = read_verdicts(file)
    VerdictStore(store_path(config)).add(found)
    tell(f"Saved {len(found):,} verdicts in {store_path(config)}.")
    if alerts:
        asyncio.run(match_to_alerts(config, alerts))


@command.command()
@options.monitor
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@store_option
def report(monitor: str, as_json: bool, verdicts: Path | None) -> None:
    """Show precision, recall and calibration."""
    from stream_hmm.cli.console import show_report

    result = _scorecard(_config(monitor, verdicts)).report()
    if as_json:
        click.echo(json.dumps(result.as_json(), indent=2))
    else:
        show_report(result)


@command.command()
@options.monitor
@click.option("--out", type=options.FILE, help="Write here, not to standard output.")
@store_option
def export(monitor: str, out: Path | None, verdicts: Path | None) -> None:
    """Write weighted labels for `train --labels`, as JSON Lines."""
    from stream_hmm.runtime.feedback_store import store_path
    from stream_hmm.runtime.files.output_file import check_target
    from stream_hmm.stored import write_atomically

    config = _config(monitor, verdicts)
    check_target(out, [store_path(config), config.file, config.model])
    if out and out.suffix.lower() not in (".jsonl", ".ndjson", ".json", ""):
        raise InputError(f"the labels are JSON Lines: name the file {out.stem}.jsonl")
    lines = [json.dumps(label) + "\n" for label in _scorecard(config).labels()]
    if out:
        write_atomically(out, "".join(lines).encode())
    else:
        sys.stdout.writelines(lines)
    tell(f"Exported {len(lines):,} labels.")


def _config(monitor: str, verdicts: Path | None) -> "Config":
    from stream_hmm.config.loading import load_config

    config = load_config(monitor, dashboard={"verdicts": verdicts})
    if config.monitor != "rumours":
        raise InputError(f"verdicts are about rumours, and {monitor} is a {config.monitor} monitor")
    return config


def _scorecard(config: "Config") -> "Scorecard":
    from stream_hmm.runtime.feedback import Scorecard
    from stream_hmm.runtime.feedback_store import VerdictStore, store_path

    if not (path := store_path(config)).exists():
        raise InputError(f"{path} does not exist: name the file of verdicts with --verdicts")
    return Scorecard.of(VerdictStore(path))
