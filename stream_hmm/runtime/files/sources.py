"""Where a replay's events come from. Each source moves the bookmark past what it hands out."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import polars as pl

from stream_hmm.config.document import Config
from stream_hmm.formats.decoded import Reject
from stream_hmm.formats.decoder import Decoder
from stream_hmm.formats.recorded import Recording
from stream_hmm.runtime.files.checkpoint import Bookmark
from stream_hmm.runtime.files.follow import Follower
from stream_hmm.runtime.files.lines import Chunk, standard_input
from stream_hmm.runtime.files.rejects import RejectLog
from stream_hmm.stream.report import Progress, no_progress

STANDARD_INPUT = Path("-")


def read_recording(
    config: Config,
    paths: Sequence[Path],
    on_reject: Callable[[Reject], None],
    progress: Progress = no_progress,
    *,
    labels: bool = False,
) -> Recording:
    return Recording(
        paths,
        config.settings.event_schema(),
        config.input,
        labels=labels,
        on_reject=on_reject,
        progress=progress,
        idle_timeout_s=config.settings.idle_timeout_s,
    )


def read_events(config: Config, *paths: str | Path, labels: bool = False) -> pl.DataFrame:
    """The events in files and folders, sorted by time. Rejected records are logged as warnings."""
    return read_recording(config, list(map(Path, paths)), RejectLog(), labels=labels).frame()


def recorded(
    recording: Recording, size: int, bookmark: Bookmark, progress: Progress
) -> Iterator[pl.DataFrame]:
    if not bookmark.events_done:
        bookmark.counts.add(recording.counts)
    for events in recording.batches(size, start=bookmark.events_done):
        bookmark.events_done += len(events)
        yield events
        progress("Replaying", bookmark.events_done, len(recording))


def live(
    path: Path, decoder: Decoder, bookmark: Bookmark, on_reject: Callable[[Reject], None]
) -> Iterator[pl.DataFrame]:
    """Standard input or a followed file, in the order of arrival."""
    for chunk in standard_input() if path == STANDARD_INPUT else _followed(path, bookmark):
        decoded = decoder.lines(*chunk)
        bookmark.counts.add(decoded.counts)
        for reject in decoded.rejects:
            on_reject(reject)
        yield decoded.events


def _followed(path: Path, bookmark: Bookmark) -> Iterator[Chunk]:
    follower = Follower(path, bookmark.place)
    for chunk in follower.chunks():
        bookmark.place = follower.place
        yield chunk


def name_job(config: Config, paths: Sequence[Path], *, follow: bool) -> str:
    """A digest of the input: a followed file's name, or the content of recorded ones."""
    digest = hashlib.sha256(config.input.model_dump_json(exclude_defaults=True).encode())
    for path in paths:
        if follow:
            digest.update(path.name.encode(errors="surrogateescape"))
            continue
        for member in filter(Path.is_file, [path, *sorted(path.rglob("*"))]):
            with member.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
