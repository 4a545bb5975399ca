"""`stream-hmm run`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_hmm.cli import options
from stream_hmm.cli.text import tell
from stream_hmm.garbage import collect_garbage_rarely
from stream_hmm.text import printable

if TYPE_CHECKING:
    from stream_hmm.config.document import Config


@click.command("run")
@options.monitor
@options.bootstrap
@options.model
@options.emit
@click.option(
    "--from",
    "start_from",
    metavar="earliest|latest|TIME",
    help="Where a new deployment starts. By default, at the earliest record.",
)
@click.option("--dry-run", is_flag=True, help="Score a sample of the input, and write nothing.")
@click.option(
    "--accept-lost-input",
    is_flag=True,
    help="Go on, with the saved state, although unread input has been deleted.",
)
def command(
    monitor: str,
    bootstrap: str | None,
    model: Path | None,
    emit: str | None,
    start_from: str | None,
    dry_run: bool,
    accept_lost_input: bool,
) -> None:
    """Run a monitor on Kafka, exactly once. Start more of these to share the partitions."""
    from stream_hmm.config.loading import load_config
    from stream_hmm.runtime.kafka.connection import quieten_client_logs

    kafka = {"bootstrap": bootstrap, "start_from": start_from}
    config = load_config(monitor, model=model, settings={"emit": emit}, kafka=kafka)
    quieten_client_logs()
    if dry_run:
        _dry_run(config)
    else:
        _serve(config, accept_lost_input)


def _dry_run(config: "Config") -> None:
    import asyncio

    from stream_hmm.cli.console import show_counts
    from stream_hmm.cli.outputs import OutputPrinter
    from stream_hmm.config.monitors import monitor_factory
    from stream_hmm.runtime.kafka.sampling import dry_run

    sample = asyncio.run(dry_run(config, monitor_factory(config), OutputPrinter()))
    show_counts(sample.counts)
    if sample.counts.records and not sample.counts.processed:
        raise sample.refusal()
    for reason, count in sample.reasons.most_common(10):
        tell(f"rejected: {reason} ({count:,})")


def _serve(config: "Config", accept_lost_input: bool) -> None:
    import asyncio
    import logging
    import signal

    from stream_hmm.config.monitors import monitor_factory
    from stream_hmm.runtime.kafka.daemon import Daemon
    from stream_hmm.runtime.logs import log_structured

    log_structured(config.name, printable)
    daemon = Daemon(config, monitor_factory(config), accept_lost_input=accept_lost_input)

    async def run_until_signalled() -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, daemon.stop)
        await daemon.run()

    collect_garbage_rarely()
    asyncio.run(run_until_signalled())
    logging.getLogger(__name__).info(f"worker stopped after {daemon.metrics.counts}")
