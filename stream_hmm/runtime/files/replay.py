"""Runs a monitor over files or standard input."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from stream_hmm.config.document import Config
from stream_hmm.config.monitors import monitor_factory
from stream_hmm.errors import InputError
from stream_hmm.formats.decoder import Decoder
from stream_hmm.runtime.drift import DriftWatch
from stream_hmm.runtime.files import sources
from stream_hmm.runtime.files.background import Background, Sink
from stream_hmm.runtime.files.checkpoint import DATABASE, Bookmark, Checkpoints
from stream_hmm.runtime.files.output_file import OutputFile, check_target
from stream_hmm.runtime.files.rejects import RejectLog
from stream_hmm.runtime.pace import Pacer
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.outputs import Outputs
from stream_hmm.stream.report import Progress, no_progress

_BATCH = 20_000
_PACED_BATCH = 256  # A checkpoint follows each batch, so a slow replay takes small ones.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReplayOptions:
    out: Path | None = None
    rejects: Path | None = None
    state: Path | None = None
    follow: bool = False
    speed: float | None = None
    drift: bool = False


class Replay:
    """One run. `counts` is up to date whenever it stops, for whatever reason."""

    def __init__(self, config: Config, paths: Sequence[Path], options: ReplayOptions) -> None:
        _check(config, paths, options)
        self._config, self._paths, self._options = config, paths, options
        self._live = options.follow or sources.STANDARD_INPUT in paths
        self._bookmark = Bookmark(job="")
        self._checkpoints: Checkpoints | None = None
        self._decoder: Decoder | None = None
        self._out: OutputFile | None = None
        self._rejects: OutputFile | None = None
        self.monitor = monitor_factory(config)()

    @property
    def counts(self) -> Counts:
        return self._bookmark.counts

    def run(self, sink: Sink, progress: Progress = no_progress, *, as_json: bool = False) -> None:
        """Send the outputs to `options.out` or, without that, to `sink`, from another thread.

        `as_json` says that the sink will ask for their lines, which are then made ahead of time.
        """
        with ExitStack() as stack:
            self._open(stack)
            sink, as_json = (self._write, True) if self._out else (sink, as_json)
            self._sink = stack.enter_context(Background(sink, encode=as_json))
            self._filter(self._events(progress))
            if not self.counts.processed:
                raise InputError(self._why_nothing())
            for outputs in self.monitor.finish():
                self._sink.send(outputs)
                self._commit(set(outputs.closed_keys))
            self._sink.drain()

    def _open(self, stack: ExitStack) -> None:
        config, options = self._config, self._options
        if self._live:
            idle_timeout_s = config.settings.idle_timeout_s
            self._decoder = Decoder(
                self.monitor.schema, config.input, idle_timeout_s=idle_timeout_s
            )
        if options.state:
            checkpoints = Checkpoints(options.state, self.monitor, self._decoder)
            self._checkpoints = stack.enter_context(closing(checkpoints))
            job = sources.name_job(config, self._paths, follow=options.follow)
            self._bookmark = self._checkpoints.restore(job)
        if options.out:
            self._out = stack.enter_context(closing(OutputFile(options.out, self._bookmark.out)))
        if options.rejects:
            # A recording is read whole by every run, which therefore finds all its rejects again.
            extent = self._bookmark.rejects if self._live else None
            self._rejects = stack.enter_context(closing(OutputFile(options.rejects, extent)))

    def _events(self, progress: Progress) -> Iterator[pl.DataFrame]:
        on_reject = RejectLog(self._rejects, show_all=self._live)
        if self._decoder:
            return sources.live(self._paths[0], self._decoder, self._bookmark, on_reject)
        recording = sources.read_recording(self._config, self._paths, on_reject, progress)
        size = _PACED_BATCH if self._options.speed else _BATCH
        return sources.recorded(recording, size, self._bookmark, progress)

    def _filter(self, batches: Iterator[pl.DataFrame]) -> None:
        schema = self.monitor.schema
        pacer = Pacer(schema.time, self._options.speed)
        watch = DriftWatch(self.monitor, self._config.drift) if self._options.drift else None
        for batch in batches:
            changed = set(batch[schema.key].unique()) if self._checkpoints else set()
            for events in pacer.wait_for(batch):
                outputs = self.monitor.process_frame(events)
                if watch:
                    watch.observe(outputs)
                if outputs.counts.evicted and not self.counts.evicted:
                    log.warning("max_live_keys is reached: the longest idle keys are being closed")
                self.counts.add(outputs.counts)
                changed.update(outputs.closed_keys)
                self._sink.send(outputs)
            if self._live:
                self._sink.drain()
            self._commit(changed)

    def _why_nothing(self) -> str:
        if not self.counts.records:
            return "the input holds no records"
        causes = [f"no event was usable ({self.counts})"]
        if self._decoder and (diagnosis := self._decoder.diagnosis()):
            causes.append(diagnosis)
        if self.counts.ignored:
            causes.append(f"ignored: {self.counts.describe_ignored()}")
            if self._config.monitor == "search":
                causes.append("map the log's action names under [search.actions] in a TOML file")
        return "; ".join(causes)

    def _write(self, outputs: Outputs[Any]) -> None:
        if self._out and len(outputs):
            with self._out.writing() as file:
                outputs.write(file)

    def _commit(self, changed: set[str]) -> None:
        """Outputs reach the disk first. After a crash, those past the bookmark are cut off."""
        if not (self._checkpoints and self._out):
            return
        self._sink.drain()
        self._bookmark.out = self._out.sync()
        if self._rejects:
            self._bookmark.rejects = self._rejects.sync()
        self._checkpoints.commit(self._bookmark, changed)


def _check(config: Config, paths: Sequence[Path], options: ReplayOptions) -> None:
    piped = sources.STANDARD_INPUT in paths
    if (piped or options.follow) and len(paths) > 1:
        raise InputError("live input, from - or with --follow, takes one path")
    if options.state and piped:
        raise InputError("--state needs files, as standard input cannot be read again")
    if options.state and not options.out:
        raise InputError("--state needs --out, a file that it can resume")
    if options.state and options.drift:
        raise InputError("--drift starts empty after a restart, so it cannot resume with --state")
    kept = [*paths, config.file, config.model, options.state and options.state / DATABASE]
    check_target(options.out, [*kept, options.rejects])
    check_target(options.rejects, kept)
