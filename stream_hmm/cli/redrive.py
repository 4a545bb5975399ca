"""`stream-hmm redrive`."""

import click

from stream_hmm.cli import options
from stream_hmm.cli.kafka_client import prepare_client
from stream_hmm.cli.text import tell


@click.command("redrive")
@options.monitor
@options.bootstrap
@options.input_format
@click.option("--dry-run", is_flag=True, help="Say what would be sent and what is still unusable.")
def command(monitor: str, bootstrap: str | None, input_format: str | None, dry_run: bool) -> None:
    """Send dead letters again, once their cause is fixed. No letter is ever sent twice."""
    import asyncio

    from stream_hmm.config.loading import load_config
    from stream_hmm.runtime.kafka.redrive import Redrive

    config = load_config(monitor, input={"format": input_format}, kafka={"bootstrap": bootstrap})
    redrive = Redrive(config, dry_run=dry_run)
    prepare_client()
    asyncio.run(redrive.run())

    counts = redrive.counts
    tell(
        f"{counts.records:,} dead letters: {counts.processed:,} {'to send' if dry_run else 'sent'},"
        f" {counts.duplicate:,} sent before, {counts.rejected:,} still unusable,"
        f" {sum(counts.ignored.values()):,} ignored"
    )
    for reason, count in redrive.reasons.most_common(10):
        tell(f"unusable: {reason} ({count:,})")
    if counts.ignored:
        tell(f"ignored: {counts.describe_ignored()}")
