"""Publishes recorded files, in order of time, or standard input, in order of arrival."""

import asyncio
import hashlib
import io
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from stream_hmm.config.document import Config
from stream_hmm.errors import InputError
from stream_hmm.formats.decoded import Reject
from stream_hmm.formats.recorded import Recording
from stream_hmm.runtime.files import sources
from stream_hmm.runtime.files.checkpoint import Bookmark
from stream_hmm.runtime.kafka.connection import connect, explained
from stream_hmm.runtime.kafka.publish.ledger import Ledger
from stream_hmm.runtime.kafka.publish.target import Target, live_decoder
from stream_hmm.runtime.pace import paced
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.report import Progress, no_progress

_BATCH = 100_000
_SENT = "sent"

OnReject = Callable[[Reject], None]


class Publisher:
    """One run. `counts` is up to date whenever it stops: `processed` is what Kafka has committed.

    Reading and pacing block, so the event loop runs only while a batch is being sent.
    """

    def __init__(self, config: Config, on_reject: OnReject, speed: float | None = None) -> None:
        self._config, self._on_reject, self._speed = config, on_reject, speed
        self.counts = Counts()

    def publish_files(
        self, paths: Sequence[Path], *, again: bool = False, progress: Progress = no_progress
    ) -> None:
        """Send what no earlier run on the same events has sent or, with `again`, everything."""
        recording = sources.read_recording(self._config, paths, self._on_reject, progress)
        self.counts.add(recording.counts)
        with self._connected(_digest(recording)):
            if again:
                self._runner.run(self._ledger.clear())
            if start := self._sent:
                self.counts.ignore({"sent by an earlier run (--again sends them again)": start})
            for events in self._paced(recording.batches(_BATCH, start)):
                self._send(events)
                progress("Publishing", self._sent, len(recording))

    def publish_standard_input(self) -> None:
        decoder, bookmark = live_decoder(self._config), Bookmark(job="")
        self.counts = bookmark.counts
        frames = sources.live(sources.STANDARD_INPUT, decoder, bookmark, self._on_reject)
        with self._connected(uuid.uuid4().hex):
            for events in self._paced(frames):
                self._send(events)
            if not self.counts.processed:
                raise InputError(decoder.diagnosis() or "standard input held no usable event")
            self._runner.run(self._ledger.clear())

    @property
    def _sent(self) -> int:
        return int(self._ledger.entries.get(_SENT, 0))

    @contextmanager
    def _connected(self, subject: str) -> Iterator[None]:
        stack = AsyncExitStack()

        async def enter() -> None:
            async with connect(self._config.kafka) as admin:
                self._target = await Target.prepare(self._config, admin)
                self._ledger = await Ledger.prepare(self._config, admin, "publish", subject)
            await stack.enter_async_context(self._ledger.owned())

        with asyncio.Runner() as self._runner:
            try:
                with explained():
                    self._runner.run(enter())
                yield
            finally:
                self._runner.run(stack.aclose())

    def _paced(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for events in paced(frames, self._config.settings.event_schema().time, self._speed):
            yield from events.iter_slices(_BATCH)

    def _send(self, events: pl.DataFrame) -> None:
        before = self._sent
        changes = {_SENT: b"%d" % (before + len(events))}
        try:
            self._runner.run(self._ledger.commit(partial(self._target.parcels, events), changes))
        finally:  # An interrupt lets the transaction finish.
            self.counts.processed += len(events) * (self._sent == before + len(events))


def _digest(recording: Recording) -> str:
    """Names a log by its events, whatever its files are called."""
    digest = hashlib.sha256()
    for events in recording.batches(_BATCH):
        text = io.BytesIO()
        events.write_csv(text)
        digest.update(text.getbuffer())
    return digest.hexdigest()
