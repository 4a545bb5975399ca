"""`stream-hmm simulate`."""

import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_hmm.cli import options
from stream_hmm.cli.text import tell
from stream_hmm.errors import InputError

if TYPE_CHECKING:
    import polars as pl

_COUNT, _TEAMS, _MOST_TEAMS = 100, 18, 1000


@click.command("simulate")
@click.argument("model")
@click.option(
    "--count", type=click.IntRange(1, 200_000), help=f"Sessions or threads; {_COUNT} by default."
)
@click.option(
    "--length",
    type=click.IntRange(min=1),
    help="Events in a custom model's session; 50 by default.",
)
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, help="The same seed gives the same log."
)
@click.option("--out", type=options.FILE, help="Write the events here, not to standard output.")
@click.option(
    "--transition",
    "transitions",
    type=(str, str, click.FloatRange(0, 1)),
    multiple=True,
    metavar="FROM TO P",
    help="What if this state, phase or action led to that one with probability P?",
)
@click.option(
    "--duration",
    "durations",
    type=(str, click.FloatRange(1e-6, 1e6)),
    multiple=True,
    metavar="NAME FACTOR",
    help="What if this action, state or phase took FACTOR times as long?",
)
@click.option("--until", metavar="SYMBOL", help="What a custom model waits for, if not `mark`.")
@click.option("--json", "as_json", is_flag=True, help="Print the what-if table as JSON.")
def command(
    model: str,
    count: int | None,
    length: int | None,
    seed: int,
    out: Path | None,
    transitions: tuple[tuple[str, str, float], ...],
    durations: tuple[tuple[str, float], ...],
    until: str | None,
    as_json: bool,
) -> None:
    """Draw sessions or threads from a model, or ask what a change to it would do.

    MODEL is `rumours`, `search`, a model file, a TOML file that names one, or `teams` for a lab
    study of collaborative search. A what-if prints the expected time to the next mark before and
    after; with --count or --out, it also draws from the changed model.
    """
    from stream_hmm.cli.console import show_report
    from stream_hmm.runtime.files.output_file import check_target
    from stream_hmm.stream.report import Report
    from stream_hmm.studies.description import find_model
    from stream_hmm.studies.simulated_teams import simulate_teams
    from stream_hmm.studies.simulation import simulate
    from stream_hmm.studies.what_if import Changes, changed, compare_waits

    changes = Changes(transitions, durations)
    if any(math.isnan(float(change[-1])) for change in (*transitions, *durations)):
        raise InputError("a change needs a number, not nan")
    if model == "teams":
        if changes or until or length or (count or 0) > _MOST_TEAMS:
            raise InputError(f"`teams` takes only --seed, --out and a --count up to {_MOST_TEAMS}")
        _write(simulate_teams(count or _TEAMS, seed), out)
        return
    found, sources = find_model(model)
    check_target(out, sources)
    if changes or until:
        original, found = found, changed(found, changes)
        report = Report({"waits": compare_waits(original, found, until)})
        events_on_stdout = bool(count) and not out
        if as_json:
            click.echo(json.dumps(report.as_json()), err=events_on_stdout)
        else:
            show_report(report, stderr=events_on_stdout)
        if not (count or out):
            return
    _write(simulate(found, count or _COUNT, seed, length), out)


def _write(events: "pl.DataFrame", out: Path | None) -> None:
    from stream_hmm.stored import write_atomically

    lines = events.write_ndjson().encode()
    if out:
        write_atomically(out, lines)
    else:
        sys.stdout.buffer.write(lines)
    tell(f"{len(events):,} simulated events")
