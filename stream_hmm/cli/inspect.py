"""`stream-hmm inspect`."""

import json
from pathlib import Path

import click

from stream_hmm.cli import options
from stream_hmm.cli.text import tell


@click.command("inspect")
@click.argument("model")
@click.option("--svg", "--out", type=options.FILE, help="Draw the states and emissions here.")
@click.option("--json", "as_json", is_flag=True, help="Print the tables as one JSON object.")
def command(model: str, svg: Path | None, as_json: bool) -> None:
    """Print a model's tables, and draw it.

    MODEL is `rumours`, `search`, a model file, or a TOML file that names one.
    """
    from stream_hmm.cli.console import show_report
    from stream_hmm.runtime.files.output_file import check_target
    from stream_hmm.stored import write_atomically
    from stream_hmm.studies.description import describe, find_model, hmms_of
    from stream_hmm.studies.diagram import draw

    found, sources = find_model(model)
    check_target(svg, sources)
    if as_json:
        click.echo(json.dumps(describe(found).as_json()))
    else:
        show_report(describe(found, brief=True))
    if svg:
        write_atomically(svg, draw(hmms_of(found)).encode())
        tell(f"wrote the drawing to {svg}")
