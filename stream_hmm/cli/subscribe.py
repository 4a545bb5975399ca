"""`stream-hmm subscribe`."""

from contextlib import suppress
from typing import Any

import click

from stream_hmm.cli import options
from stream_hmm.cli.kafka_client import prepare_client


@click.command("subscribe")
@options.monitor
@options.bootstrap
@click.option("--from-beginning", is_flag=True, help="Start at the earliest output, not now.")
@click.option("--until-end", is_flag=True, help="Stop after the outputs that are there now.")
@click.option("--group", metavar="NAME", help="Resume where this consumer group left off.")
@click.option("--type", "types", multiple=True, help="Only this type of output. Repeatable.")
@click.option("--key", "keys", multiple=True, help="Only this thread or session. Repeatable.")
@click.option(
    "--min-probability",
    type=float,
    metavar="P",
    help="Only outputs at least this sure of a rumour, or of their verdict or phase.",
)
def command(monitor: str, **chosen: Any) -> None:
    """Print a running monitor's committed outputs."""
    import asyncio

    from stream_hmm.cli.outputs import OutputPrinter
    from stream_hmm.runtime.kafka.subscribe import subscribe

    async def show() -> None:
        printer = OutputPrinter()
        async with subscribe(monitor, **chosen) as outputs:
            async for batch in outputs.batches():
                printer.show(batch)

    prepare_client()
    with suppress(KeyboardInterrupt):
        asyncio.run(show())
