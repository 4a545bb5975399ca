"""The arguments and options that commands share."""

from pathlib import Path

import click

FILE = click.Path(dir_okay=False, path_type=Path)
POSITIVE = click.FloatRange(min=0, max=1e300, min_open=True)

monitor = click.argument("monitor")
paths = click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
model = click.option(
    "--model", type=FILE, help="A model from `train`, in place of the bundled one."
)
emit = click.option(
    "--emit",
    type=click.Choice(["alerts", "all"]),
    help="Alerts and summaries only, or also an output for every event.",
)
input_format = click.option(
    "--format",
    "input_format",
    metavar="NAME",
    help="jsonl, csv, tsv, parquet, x-v1, x-v2, jetstream, mastodon, reddit, pheme, rumoureval, "
    "ubi or sowiport.",
)
labels = click.option("--labels", type=FILE, help="A table of labels by thread or session id.")
rejects = click.option(
    "--rejects", type=FILE, help="Keep every rejected record here, with its reason and its bytes."
)
bootstrap = click.option("--bootstrap", metavar="HOST:PORT", help="A Kafka broker's address.")
speed = click.option(
    "--speed",
    type=POSITIVE,
    metavar="N",
    help="Go at N times the recorded pace, not at full speed.",
)
