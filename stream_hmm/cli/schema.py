"""`stream-hmm schema`."""

import json

import click

from stream_hmm.cli import options
from stream_hmm.errors import InputError


@click.command("schema")
@options.monitor
@click.argument("name", required=False)
def command(monitor: str, name: str | None) -> None:
    """Print the JSON Schemas of a monitor's input and outputs.

    NAME is `input`, `output` or a type such as `rumour.flag`. Without it, all are printed by name.
    """
    from stream_hmm.config.loading import load_config
    from stream_hmm.runtime.json_schemas import json_schemas

    schemas = json_schemas(load_config(monitor))
    if name and name not in schemas:
        raise InputError(f"there is no schema {name}; there are {', '.join(schemas)}")
    click.echo(json.dumps(schemas[name] if name else schemas, indent=2))
