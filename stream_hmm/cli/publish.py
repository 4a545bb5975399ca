"""`stream-hmm publish`."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_hmm.cli import options
from stream_hmm.cli.kafka_client import prepare_client
from stream_hmm.cli.text import tell

if TYPE_CHECKING:
    from stream_hmm.config.document import Config
    from stream_hmm.runtime.files.rejects import RejectLog
    from stream_hmm.runtime.kafka.publish.files import Publisher
    from stream_hmm.runtime.kafka.publish.relay import Relay

_STANDARD_INPUT = Path("-")
_RESUMES = "another run, without --again, goes on from here and sends nothing twice"
_REPEATS = "standard input cannot resume: another run sends all that it is given"


@click.command("publish")
@options.monitor
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@options.bootstrap
@options.input_format
@options.rejects
@options.speed
@click.option("--from-topic", metavar="TOPIC", help="Keep relaying your own topic, not files.")
@click.option("--until-end", is_flag=True, help="Stop after what that topic holds now.")
@click.option("--again", is_flag=True, help="Also send what an earlier run has sent.")
def command(
    monitor: str,
    paths: tuple[Path, ...],
    bootstrap: str | None,
    input_format: str | None,
    rejects: Path | None,
    speed: float | None,
    from_topic: str | None,
    until_end: bool,
    again: bool,
) -> None:
    """Send files, standard input or your own topic to a monitor's input topic.

    Events go keyed, in the wire format and without labels. A run that stopped resumes.
    """
    if bool(paths) == bool(from_topic):
        raise click.UsageError("name either a PATH or --from-topic")
    if speed and from_topic:
        raise click.UsageError("--speed is for a PATH, not for --from-topic")
    if until_end and paths:
        raise click.UsageError("--until-end is for --from-topic")
    if _STANDARD_INPUT in paths and len(paths) > 1:
        raise click.UsageError("standard input cannot be published together with files")

    from stream_hmm.config.loading import load_config
    from stream_hmm.runtime.files.output_file import OutputFile, check_target
    from stream_hmm.runtime.files.rejects import RejectLog

    config = load_config(monitor, input={"format": input_format}, kafka={"bootstrap": bootstrap})
    check_target(rejects, [*paths, config.file, config.model])
    prepare_client()
    with ExitStack() as stack:
        kept = stack.enter_context(closing(OutputFile(rejects))) if rejects else None
        on_reject = RejectLog(kept, show_all=_STANDARD_INPUT in paths)
        if from_topic:
            _relay(config, from_topic, on_reject, again=again, until_end=until_end)
        else:
            _publish(config, paths, on_reject, speed, again=again)


def _publish(
    config: "Config",
    paths: tuple[Path, ...],
    on_reject: "RejectLog",
    speed: float | None,
    *,
    again: bool,
) -> None:
    from stream_hmm.cli.console import progress_bar
    from stream_hmm.runtime.kafka.publish.files import Publisher

    publisher = Publisher(config, on_reject, speed)
    if _STANDARD_INPUT in paths:
        with _accounted(publisher, _REPEATS):
            publisher.publish_standard_input()
    else:
        with _accounted(publisher, _RESUMES), progress_bar() as bar:
            publisher.publish_files(paths, again=again, progress=bar)


def _relay(
    config: "Config", topic: str, on_reject: "RejectLog", *, again: bool, until_end: bool
) -> None:
    import asyncio

    from stream_hmm.runtime.kafka.publish.relay import Relay

    relay = Relay(config, topic, on_reject)
    # An interrupt is the usual end of a run that has no other.
    with suppress(*[] if until_end else [KeyboardInterrupt]), _accounted(relay, _RESUMES):
        asyncio.run(relay.run(again=again, until_end=until_end))


@contextmanager
def _accounted(run: "Publisher | Relay", rerun: str) -> Iterator[None]:
    from stream_hmm.cli.console import show_counts

    try:
        yield
    except BaseException:
        if run.counts.processed:
            show_counts(run.counts)
            tell(f"stopped; {rerun}")
        raise
    show_counts(run.counts)
