"""Telling what a file holds, and reading it as cells."""

import io
import json
import logging
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from stream_hmm.formats.cells import Cells, Ledger
from stream_hmm.formats.diagnosis import paths_in
from stream_hmm.formats.documents import is_document, split_document
from stream_hmm.formats.files import File, reading
from stream_hmm.formats.header import readings
from stream_hmm.formats.limits import MAX_DOCUMENT_BYTES, MAX_TITLE_LINES
from stream_hmm.formats.lines import Lines, chunks
from stream_hmm.formats.parquet import MAGIC, read_parquet
from stream_hmm.formats.platforms.catalogue import PLATFORMS, recognise
from stream_hmm.formats.platforms.platform import PLAIN, Platform
from stream_hmm.formats.reader import SAMPLE_RECORDS, Reader, objects
from stream_hmm.formats.settings import TABLE_FORMATS
from stream_hmm.formats.tables import TableState, read_table

Readers = Callable[[Platform], Reader]
Part = tuple[Reader, Cells, Ledger]

_SUFFIX = re.compile(r"\.(csv|tsv|tab|json|jsonl|ndjson|parquet)(?:\.[\w-]+){0,2}$", re.IGNORECASE)
_NOTES = re.compile(r"/(?:readme|licen[cs]e)[^/]*$|\.md$", re.IGNORECASE)
_JSON_LINE = re.compile(rb'^\W{0,3}[ \t]*(?:\{\s*["}]|\[\s*[{\]])', re.MULTILINE)
_log = logging.getLogger(__name__)


def read_file(file: File, readers: Readers) -> Iterator[Part]:
    """A file's cells, some thousands of rows at a time. Notes beside the data give none."""
    mapping = readers(PLAIN).mapping
    chosen = mapping.settings.format
    if file.head.startswith(MAGIC) or (chosen == "parquet" and file.given):
        reader = readers(PLATFORMS.get(chosen, PLAIN))
        yield from ((reader, cells, Ledger()) for cells in read_parquet(file, reader.mapping))
        return
    encoding = json.detect_encoding(file.head)
    head = file.head.decode(encoding, errors="replace").encode()
    suffix = match[1].lower() if (match := _SUFFIX.search(file.name)) else ""
    if not (file.given or suffix or _holds_records(file.name, head, readers)):
        return
    is_table = _is_table(chosen, suffix, head)
    with reading(file.name):
        if not is_table and encoding.startswith("utf-8") and (b"\n" in head or b"\r" not in head):
            yield from _json(file.name, head, file.stream(), readers)
            return
        # As UTF-8 with Unix line ends. Bytes that are no text pass through, to be rejected.
        with io.TextIOWrapper(file.stream(), encoding, "surrogateescape") as text:
            stream = io.BufferedReader(_Encoded(text))
            yield from (_table if is_table else _json)(file.name, head, stream, readers)


def _holds_records(name: str, head: bytes, readers: Readers) -> bool:
    """Whether to read a file of no known kind that lies in a folder."""
    if not head or _NOTES.search(name):
        return False
    headers = _possible_headers(head)
    mapping = _reader(headers, readers, table=True).mapping
    if _JSON_LINE.search(head) or any(not mapping.missing(mapping.match(h)) for h in headers):
        return True
    _log.warning("skipped %s: it holds no records", name if name.isprintable() else repr(name))
    return False


def _possible_headers(head: bytes) -> list[list[str]]:
    lines = head.splitlines()[:MAX_TITLE_LINES]
    return [["_".join(name.lower().split()) for name in readings(line)[0].names] for line in lines]


def _is_table(chosen: str, suffix: str, head: bytes) -> bool:
    if chosen != "auto":
        return chosen in TABLE_FORMATS
    if suffix:
        return suffix in ("csv", "tsv", "tab")
    delimited = any(len(names) > 1 for names in _possible_headers(head))
    return delimited and not _JSON_LINE.search(head)


def _table(source: str, head: bytes, stream: IO[bytes], readers: Readers) -> Iterator[Part]:
    reader = _reader(_possible_headers(head), readers, table=True)
    state, after = TableState(), 1
    for chunk, first_line in chunks(stream):
        ledger = Ledger()
        yield reader, read_table(chunk, source, first_line, state, reader.mapping, ledger), ledger
        if state.open_row:
            after = first_line + chunk.count(b"\n", 0, -1) + 1
    if state.open_row or state.header is None:
        ledger = Ledger()
        yield reader, read_table(b"", source, after, state, reader.mapping, ledger), ledger


def _json(source: str, head: bytes, stream: IO[bytes], readers: Readers) -> Iterator[Part]:
    if is_document(head):
        batches = split_document(stream.read(MAX_DOCUMENT_BYTES + 1), source)
    else:
        batches = (Lines.of_chunk(chunk, source, first) for chunk, first in chunks(stream))
    reader = None
    for lines in batches:
        if reader is None:
            first = (lines[index] for index in range(min(len(lines), SAMPLE_RECORDS)))
            names = [list(paths_in(record)) for line in first for record in objects(line)]
            reader = _reader(names, readers, table=False)
        ledger = Ledger()
        yield reader, reader.json_cells(lines, ledger), ledger


def _reader(records: list[list[str]], readers: Readers, *, table: bool) -> Reader:
    """The reader of the format that is set or, failing that, that the first records show."""
    plain = readers(PLAIN)
    mapping = plain.mapping
    if mapping.settings.format != "auto" or mapping.settings.fields:
        return readers(PLATFORMS.get(mapping.settings.format, PLAIN))
    platform = recognise(map(set, records))
    if not platform or platform.key != mapping.schema.key:
        return plain
    if table != (platform.name in TABLE_FORMATS):
        return plain
    return plain if any(not mapping.missing(names) for names in records) else readers(platform)


class _Encoded(io.RawIOBase):
    def __init__(self, text: IO[str]) -> None:
        self._text = text

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._text.read(len(buffer) // 4).encode(errors="surrogateescape")
        buffer[: len(data)] = data
        return len(data)
