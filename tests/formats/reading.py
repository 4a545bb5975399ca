"""Short ways to run the readers."""

import json
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from stream_hmm.formats.decoder import Decoder
from stream_hmm.formats.recorded import Recording
from stream_hmm.formats.settings import InputSettings
from stream_hmm.rumours.posts import POST_SCHEMA as POSTS
from stream_hmm.search.events import SEARCH_SCHEMA as SEARCH
from stream_hmm.stream.counts import Counts

__all__ = ["POSTS", "SEARCH"]

NOON = "2024-03-05T12:00:00Z"


@dataclass
class Result:
    events: pl.DataFrame
    counts: Counts
    rejects: list

    def column(self, name):
        return self.events[name].to_list()

    @property
    def reasons(self):
        return {reject.position: reject.reason for reject in self.rejects}

    def __eq__(self, other):
        same = self.counts == other.counts and self.rejects == other.rejects
        return same and self.events.equals(other.events)


def micros(iso):
    return round(datetime.fromisoformat(iso).timestamp() * 1e6)


def event(**fields):
    return {"session_id": "s", "timestamp": NOON, "action": "query"} | fields


def post(**fields):
    return {"thread_id": "t", "id": "p", "created_at": NOON, "text": "hello"} | fields


def jsonl(records):
    lines = (r if isinstance(r, bytes) else json.dumps(r).encode() for r in records)
    return b"".join(line + b"\n" for line in lines)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def record(paths, schema=SEARCH, *, labels=False, **settings):
    rejects = []
    paths = paths if isinstance(paths, list) else [paths]
    input_settings = InputSettings(**settings)
    recording = Recording(paths, schema, input_settings, labels=labels, on_reject=rejects.append)
    return Result(recording.frame(), recording.counts, rejects)


def decode(content, schema=SEARCH, *, size=None, labels=False, **settings):
    """Decode `size` lines at a time, each time with a new decoder restored from the last."""
    content = content.encode() if isinstance(content, str) else content
    lines = [line + b"\n" for line in content.removesuffix(b"\n").split(b"\n")]
    size = size or len(lines)
    calls = [(b"".join(lines[at : at + size]), at + 1) for at in range(0, len(lines), size)]
    frames, counts, rejects, saved = [], Counts(), [], None
    for chunk, first_line in [*calls, (b"", len(lines) + 1)]:
        decoder = Decoder(schema, InputSettings(**settings), labels=labels)
        if saved:
            decoder.restore(saved)
        decoded = decoder.lines(chunk, "in", first_line)
        saved = decoder.save()
        frames.append(decoded.events)
        counts.add(decoded.counts)
        rejects += decoded.rejects
    return Result(pl.concat(frames), counts, rejects)
