"""`stream-hmm dashboard`, and the page behind `demo --web`."""

import sys
import tempfile
from pathlib import Path

import click

from stream_hmm.cli import options
from stream_hmm.cli.text import tell
from stream_hmm.cli.verdicts import store_option

_DEMO_SECONDS = 45


@click.command("dashboard")
@click.argument("monitor", required=False)
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@options.bootstrap
@click.option("--host", help="The address to listen on. Any but loopback needs a token.")
@click.option("--port", type=int, help="By default 8765; 0 takes any free port.")
@store_option
@options.model
@options.input_format
@options.speed
@click.option("--follow", is_flag=True, help="Keep reading as the file grows and rotates.")
def command(
    monitor: str | None,
    paths: tuple[Path, ...],
    bootstrap: str | None,
    model: Path | None,
    input_format: str | None,
    speed: float | None,
    follow: bool,
    **dashboard: object,
) -> None:
    """Serve a live page of threads, sessions and health.

    It shows the outputs of both daemons, or of MONITOR's. With PATH, it shows a replay instead.
    """
    from stream_hmm.config.loading import load_config
    from stream_hmm.runtime.dashboard.running import Shown, run_dashboard
    from stream_hmm.runtime.feedback_store import store_path

    if not paths and (model or input_format or speed or follow):
        raise click.UsageError("--model, --format, --speed and --follow are for a replay of PATH")
    configs = [
        load_config(
            name,
            model=model,
            settings={"emit": "all" if paths else None},
            input={"format": input_format},
            kafka={"bootstrap": bootstrap},
            dashboard=dashboard,
        )
        for name in ([monitor] if monitor else ["rumours", "search"])
    ]

    def announce(address: str) -> None:
        tell(f"The dashboard is at {address} (Ctrl-C stops it).")
        if configs[0].monitor == "rumours":
            tell(f"Verdicts are kept in {store_path(configs[0]).resolve()}")

    run_dashboard([Shown(config, paths, speed, follow) for config in configs], announce)


def show_samples(folder: Path) -> None:
    """Play the invented samples on the page, slowly enough to watch."""
    from stream_hmm.config.loading import load_config
    from stream_hmm.runtime.dashboard.running import Shown, run_dashboard
    from stream_hmm.runtime.files.sources import read_events

    def announce(address: str) -> None:
        tell(f"The dashboard is at {address} (Ctrl-C stops it, and forgets your verdicts).")
        if sys.stderr.isatty():
            click.launch(address)

    with tempfile.TemporaryDirectory() as scratch:
        dashboard = {"port": 0, "audit_share": 1, "verdicts": Path(scratch, "verdicts.sqlite")}
        shown = []
        for monitor, sample in (("rumours", "posts.jsonl"), ("search", "search.jsonl")):
            config = load_config(monitor, settings={"emit": "all"}, dashboard=dashboard)
            times = read_events(config, folder / sample)[config.settings.event_schema().time]
            speed = (times[-1] - times[0]) / 1e6 / _DEMO_SECONDS
            shown.append(Shown(config, [folder / sample], speed))
        run_dashboard(shown, announce)
