"""Puts the server and its feeds together."""

import asyncio
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stream_hmm.config.document import Config
from stream_hmm.errors import InputError
from stream_hmm.garbage import collect_garbage_rarely
from stream_hmm.runtime.dashboard.guard import check_exposure
from stream_hmm.runtime.dashboard.kafka_feed import KafkaFeed
from stream_hmm.runtime.dashboard.panel import Panel
from stream_hmm.runtime.dashboard.replay_feed import ReplayFeed
from stream_hmm.runtime.dashboard.server import serving
from stream_hmm.runtime.files.replay import ReplayOptions
from stream_hmm.runtime.kafka.connection import check_connection, quieten_client_logs
from stream_hmm.runtime.kafka.retrying import race


class Shown(NamedTuple):
    """A monitor on the page: a replay of `paths` or, without any, its daemon's outputs."""

    config: Config
    paths: Sequence[Path] = ()
    speed: float | None = None
    follow: bool = False


def run_dashboard(shown: Sequence[Shown], announce: Callable[[str], object]) -> None:
    """Serve until interrupted, under the first monitor's `[dashboard]` settings."""
    quieten_client_logs()
    collect_garbage_rarely()

    async def serve_until_signalled() -> None:
        signalled = asyncio.Event()
        with suppress(NotImplementedError):  # Windows, where Ctrl-C still works.
            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, signalled.set)
        await race(serve(shown, announce), signalled.wait())

    asyncio.run(serve_until_signalled())


async def serve(shown: Sequence[Shown], announce: Callable[[str], object]) -> None:
    settings = shown[0].config.dashboard
    check_exposure(settings)
    if len({one.config.name for one in shown}) < len(shown):
        raise InputError("two of the monitors have the same name")
    for one in shown:
        if not one.paths:
            await check_connection(one.config.kafka)
    panels = [Panel(one.config) for one in shown]
    feeds = [_feed(panel, one) for panel, one in zip(panels, shown, strict=True)]
    async with serving(panels, settings) as address:
        announce(address)
        await race(*(feed.run() for feed in feeds))


def _feed(panel: Panel, shown: Shown) -> KafkaFeed | ReplayFeed:
    if not shown.paths:
        return KafkaFeed(panel)
    options = ReplayOptions(speed=shown.speed, follow=shown.follow, drift=True)
    return ReplayFeed(panel, shown.paths, options)
