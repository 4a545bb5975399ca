"""Feeds a panel from a replay, which runs on a thread of its own."""

import asyncio
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, wait
from pathlib import Path
from typing import Any, NoReturn

import polars as pl

from stream_hmm.runtime.dashboard.health import TICK_S, Vitals
from stream_hmm.runtime.dashboard.panel import Panel
from stream_hmm.runtime.files.replay import Replay, ReplayOptions
from stream_hmm.stream.outputs import Outputs

log = logging.getLogger(__name__)


class ReplayFeed:
    def __init__(self, panel: Panel, paths: Sequence[Path], options: ReplayOptions) -> None:
        self._panel = panel
        self._replay = Replay(panel.config, paths, options)
        self._names = ", ".join(path.name for path in paths[:3]) + ", …" * (len(paths) > 3)
        self._paced = options.speed is not None
        self._waiting: int | None = None
        self._stopped = False

    async def run(self) -> NoReturn:
        """Play the log, and go on showing where it ended."""
        self._loop = asyncio.get_running_loop()
        self._panel.health.source = f"Replaying {self._names}"
        ended: Future[None] = Future()
        # A daemon, since a replay that waits for input or for its pace cannot be interrupted.
        threading.Thread(target=self._play, args=(ended,), daemon=True).start()
        try:
            while not ended.done():
                await self._tick()
        finally:
            self._stopped = True
        ended.result()
        self._panel.health.source = f"Replayed {self._names} to the end"
        log.info("%s: %s", self._panel.config.name, self._replay.counts)
        while True:
            await self._tick()

    async def _tick(self) -> None:
        counts, live_keys = self._replay.counts, len(self._replay.monitor.table)
        self._panel.health.update(
            Vitals(counts.processed, self._waiting, counts.rejected, live_keys)
        )
        await asyncio.sleep(TICK_S)

    def _play(self, ended: Future[None]) -> None:
        try:
            self._replay.run(self._hand_over, self._progress)
        except BaseException as error:
            ended.set_exception(error)
        else:
            ended.set_result(None)

    def _hand_over(self, outputs: Outputs[Any]) -> None:
        lines = outputs.lines()["line"].cast(pl.Binary).to_list()
        if not self._stopped:
            taken = asyncio.run_coroutine_threadsafe(self._panel.take(lines), self._loop)
            while not self._stopped:
                if wait([taken], TICK_S).done:
                    return taken.result()
        raise CancelledError

    def _progress(self, task: str, done: int, total: int) -> None:
        if task == "Replaying" and not self._paced:
            self._waiting = total - done
