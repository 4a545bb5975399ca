"""Reads the input of `train`, `evaluate` and `study`."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import polars as pl

from stream_hmm.cli.console import show_counts
from stream_hmm.config.document import Config
from stream_hmm.formats.labels import with_labels
from stream_hmm.runtime.files.output_file import OutputFile, check_target
from stream_hmm.runtime.files.rejects import RejectLog
from stream_hmm.runtime.files.sources import read_recording
from stream_hmm.stream.report import Progress


def read_labelled(
    config: Config,
    paths: Sequence[Path],
    progress: Progress,
    labels: Path | None = None,
    rejects: Path | None = None,
) -> pl.DataFrame:
    """Every event with its labels, sorted by time. The counts go to standard error."""
    check_target(rejects, [*paths, labels, config.file])
    with ExitStack() as stack:
        kept = stack.enter_context(closing(OutputFile(rejects))) if rejects else None
        recording = read_recording(config, paths, RejectLog(kept), progress, labels=True)
    show_counts(replace(recording.counts, processed=len(recording)))
    events = recording.frame()
    return with_labels(events, labels, config.settings.event_schema()) if labels else events
