"""The PHEME and RumourEval data sets, in the folders or archives in which they are published."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from stream_hmm.errors import InputError
from stream_hmm.formats.cells import Ledger
from stream_hmm.formats.decoded import Decoded
from stream_hmm.formats.files import File
from stream_hmm.formats.json_lines import describe_fault
from stream_hmm.formats.limits import MAX_DOCUMENT_BYTES, MAX_LINE_BYTES
from stream_hmm.formats.lines import BYTE_ORDER_MARK, Lines
from stream_hmm.formats.platforms.platform import Platform
from stream_hmm.formats.platforms.reddit import REDDIT
from stream_hmm.formats.platforms.x import X_V1
from stream_hmm.formats.reader import Reader

_POST_FOLDERS = ("source-tweet", "source-tweets", "reactions", "replies")
_ANSWER_KEY = re.compile(r"(?:subtask[ab].*|-key)\.json$", re.IGNORECASE)
_BYTES_AT_ONCE = 4 * 2**20
_FILES_TO_RECOGNISE = 200
_BYTES_TO_RECOGNISE = 2**20
_CLASSES = {"rumours": True, "non-rumours": False}
_STANCES = ("support", "deny", "query", "comment")
# A retweet that the annotators put in a thread belongs to it.
_TWEETS = replace(X_V1, name="published tweets", ignored={})


def is_published(files: Iterable[File]) -> bool:
    """Whether the first files show a folder for each thread, with a file for each post."""
    seen = 0
    for file in islice(files, _FILES_TO_RECOGNISE):
        named_by_id = b'"%b"' % os.fsencode(Path(file.name).stem) in file.head
        if named_by_id and _thread_of(file.name):
            return True
        seen += len(file.head) * ("." in file.name.rpartition("/")[2])
        if seen > _BYTES_TO_RECOGNISE:
            break
    return False


def _thread_of(name: str) -> str | None:
    """The folder of the thread that this file is a post of."""
    *_, folder, _ = parts = ["", "", *name.rsplit("/", 2)]
    return parts[-3] or "." if folder in _POST_FOLDERS and name.endswith(".json") else None


@dataclass
class _Pile:
    """Posts that wait to be read together."""

    contents: list[bytes] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    size: int = 0


class Published:
    """Gathers posts and labels, which an archive may hold in any order."""

    def __init__(self, readers: Callable[[Platform], Reader]) -> None:
        self._readers = readers
        self._piles: dict[str, _Pile] = {}
        self._posts: list[pl.DataFrame] = []
        self._annotated: dict[str, str] = {}
        self._stances: dict[str, str] = {}
        self._verdicts: dict[str, str] = {}
        self._splits: dict[str, str] = {}

    def add(self, file: File) -> Iterator[tuple[Reader, Decoded]]:
        """Take a file. What this yields accounts for records; the events come from `finish`."""
        folder, _, name = file.name.rpartition("/")
        if _thread_of(file.name):
            content = file.read(MAX_LINE_BYTES + 1)
            platform = _TWEETS if b'"id_str"' in content or b'"kind"' not in content else REDDIT
            pile = self._piles.setdefault(platform.name, _Pile())
            pile.contents.append(content.strip())
            pile.names.append(file.name)
            pile.size += len(content)
            if pile.size > _BYTES_AT_ONCE:
                yield self._read(platform)
        elif name == "annotation.json":
            self._annotated[folder or "."] = _veracity(_object(file))
        elif _ANSWER_KEY.search(name):
            self._add_key(name.lower(), _object(file))

    def finish(self) -> Iterator[tuple[Reader, Decoded]]:
        yield from (self._read(p) for p in (_TWEETS, REDDIT) if p.name in self._piles)
        if not self._posts:
            return
        reader, posts, ledger = self._readers(_TWEETS), pl.concat(self._posts), Ledger()
        threads = pl.DataFrame(map(self._thread, posts["folder"].unique()), _THREAD, orient="row")
        columns = [field.name for field in reader.mapping.fields]
        given = pl.col("id").replace_strict(self._stances, default=None, return_dtype=pl.String)
        source = pl.when(pl.col("id") != pl.col("thread_id")).then("thread_id")
        events = (
            posts.drop(set(_THREAD) - {"folder"}, strict=False)
            .join(threads, on="folder")
            .with_columns(stance=given, parent_id=pl.col("parent_id").fill_null(source))
            .sort("created_at", pl.col("id") != pl.col("thread_id"), "id", "thread_id", "reply")
            .unique(["thread_id", "id"], keep="first", maintain_order=True)
            .select(columns)
        )
        ledger.counts.duplicate = len(posts) - len(events)
        yield reader, ledger.close(events, np.arange(len(events)))

    def _read(self, platform: Platform) -> tuple[Reader, Decoded]:
        reader, pile, ledger = self._readers(platform), self._piles.pop(platform.name), Ledger()
        lines = Lines.of_values(pile.contents, lambda index: (pile.names[index], 1))
        decoded = reader.events(reader.json_cells(lines, ledger), ledger)
        names = [pile.names[row] for row in decoded.rows.tolist()]
        places = {
            "folder": pl.Series(list(map(_thread_of, names)), dtype=pl.String),
            "reply": pl.Series(["source-tweet" not in name for name in names], dtype=pl.Boolean),
        }
        self._posts.append(decoded.events.with_columns(**places))
        return reader, replace(decoded, events=decoded.events.clear(), rows=decoded.rows[:0])

    def _add_key(self, name: str, key: dict[str, Any]) -> None:
        split = next((split for split in ("train", "dev") if split in name), "test")
        tasks = [task for task in key.values() if isinstance(task, dict)] or [key]
        for post, label in (pair for task in tasks for pair in task.items()):
            self._splits[post] = split
            (self._stances if label in _STANCES else self._verdicts)[post] = str(label)

    def _thread(self, folder: str) -> tuple[object, ...]:
        *_, above, parent, thread = ["", "", *os.path.abspath(folder).split("/")]  # noqa: PTH100
        is_rumour: bool | None
        if parent in _CLASSES:
            is_rumour, event = _CLASSES[parent], above.removesuffix("-all-rnr-threads")
        else:  # RumourEval has only rumours, and names no event for some.
            is_rumour = thread in self._splits or None
            event = "reddit" if parent.startswith("reddit") else parent
        veracity = (
            self._verdicts.get(thread, self._annotated.get(folder))
            if is_rumour is not False
            else None
        )
        named = None if event.endswith("-data") else event
        return folder, thread, is_rumour, veracity, named, self._splits.get(thread)


_THREAD = {
    "folder": pl.String,
    "thread_id": pl.String,
    "is_rumour": pl.Boolean,
    "veracity": pl.String,
    "event": pl.String,
    "split": pl.String,
}


def _veracity(annotation: dict[str, Any]) -> str:
    if str(annotation.get("misinformation")) == "1":
        return "false"
    return "true" if str(annotation.get("true")) == "1" else "unverified"


def _object(file: File) -> dict[str, Any]:
    content = file.read(MAX_DOCUMENT_BYTES).removeprefix(BYTE_ORDER_MARK)
    try:
        return msgspec.json.decode(content, type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.name}: {describe_fault(error)}") from error
