import bz2
import gzip
import io
import json
import lzma
import random
import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl
import pytest

from stream_hmm.errors import InputError
from stream_hmm.formats import lines, sorting
from stream_hmm.formats.decoder import Decoder
from stream_hmm.formats.files import zstd
from stream_hmm.formats.recorded import Recording
from stream_hmm.formats.settings import InputSettings
from tests.formats.reading import SEARCH, event, jsonl, record, write

EVENTS = [event(timestamp=time, user=user) for time, user in [(2, "c"), (1, "a"), (1, "b")]]
LOG = jsonl(EVENTS)
FORMS = {
    "gzip": gzip.compress(LOG[:50]) + gzip.compress(LOG[50:]),
    "bzip2": bz2.compress(LOG),
    "xz": lzma.compress(LOG),
    "zstd": zstd.compress(LOG),
    "mark and CRLF": b"\xef\xbb\xbf" + LOG.replace(b"\n", b"\r\n").rstrip(),
    "CR": LOG.replace(b"\n", b"\r"),
    "UTF-16": LOG.decode().encode("utf-16"),
    "array": json.dumps(EVENTS),
    "indented array": json.dumps(EVENTS, indent=2),
    "array by lines": "[\n" + ",\n".join(map(json.dumps, EVENTS)) + "\n]",
    "indented values": "\n".join(json.dumps(one, indent=2) for one in EVENTS),
    "table": gzip.compress(pl.DataFrame(EVENTS).write_csv().encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_is_known_by_its_content_and_sorted_stably(tmp_path, form):
    result = record(write(tmp_path / "log", FORMS[form]))
    assert (result.column("user"), result.counts.records) == (["a", "b", "c"], 0)


@pytest.mark.parametrize("archive", [None, "zip", "xztar"])
def test_folders_and_archives_give_their_data_files_only(tmp_path, caplog, archive):
    folder = tmp_path / "logs"
    write(folder / "2024" / "day.jsonl.gz", gzip.compress(jsonl(EVENTS[:1])))
    write(folder / "part-0", b"\n" + jsonl(EVENTS[1:2]))
    write(folder / "part-1", pl.DataFrame(EVENTS[2:]).write_csv())
    write(folder / "README.md", b"Logs, such as\n" + LOG)
    write(folder / "notes", "Logs, by day\n")
    write(folder / ".hidden.jsonl", LOG)
    path = Path(shutil.make_archive(tmp_path / "all", archive, folder)) if archive else folder
    result = record(path)
    assert (result.column("user"), result.counts.records) == (["a", "b", "c"], 1)
    assert [message.rpartition("/")[2] for message in caplog.messages] == [
        "notes: it holds no records"
    ]


def test_a_link_back_to_its_folder_repeats_nothing(tmp_path):
    write(tmp_path / "log.jsonl", LOG)
    (tmp_path / "again").symlink_to(tmp_path)
    assert len(record(tmp_path).events) == 3


def test_standard_input_is_a_path(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(LOG + b"x\n"))))
    result = record(Path("-"))
    assert result.column("user") == ["a", "b", "c"]
    assert str(result.rejects[0]).startswith("standard input:4: invalid JSON")


def test_rejects_keep_their_lines_across_chunks_and_in_documents(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "_CHUNK_BYTES", 300)
    monkeypatch.setattr(lines, "_CHUNK_LINES", 4)
    content = (LOG + b"\n" * 6 + b"bad\n") * 5
    assert list(record(write(tmp_path / "log", content)).reasons) == [10, 20, 30, 40, 50]
    document = json.dumps([event(), {}, event(), {}], indent=1)
    assert list(record(write(tmp_path / "log", document)).reasons) == [7, 13]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read .*log: No such file"),
        (b"", "log: no records"),
        (b"\n\n", r"nothing usable.*blank line \(2\)"),
        (gzip.compress(LOG)[:-9], "cannot read .*log: Compressed file ended"),
        (b"PAR1" + bytes(20), "cannot read .*log as Parquet"),
        (json.dumps(EVENTS, indent=1).replace("2,", "2"), "log:5: invalid JSON"),
        (jsonl([event(timestamp="noon")]), "log:1: timestamp: 'noon' is not a known form of time"),
        (
            jsonl([{"session": "s", "meta": {"\x1b": 1}, "timestamp": 1, "action": "query"}]),
            r"""no session_id\. Fields found: session, meta, timestamp, action, 'meta\.\\x1b'\. """
            r""".*\[input\.fields\].*session_id = "session", or set input\.infer_key""",
        ),
    ],
    ids=range(8),
)
def test_input_that_gives_nothing_says_why(tmp_path, content, message):
    path = tmp_path / "log" if content is None else write(tmp_path / "log", content)
    with pytest.raises(InputError, match=message):
        record(path)


def test_live_input_that_gives_nothing_says_why():
    decoder = Decoder(SEARCH, InputSettings())
    assert decoder.diagnosis() is None
    decoder.lines(jsonl([{"client_id": "c", "action_name": "click", "timestamp": 1}]), "in", 1)
    assert decoder.diagnosis().endswith("Use --format ubi")
    decoder = Decoder(SEARCH, InputSettings())
    decoder.lines(b"session_id;timestamp;action\n", "in", 1)
    assert decoder.diagnosis().endswith("use --format csv")


@pytest.fixture
def large_log(tmp_path, monkeypatch):
    """A log of several runs, each of several pieces, with many ties."""
    monkeypatch.setattr(lines, "_CHUNK_BYTES", 10_000)
    monkeypatch.setattr(sorting, "RUN_BYTES", 30_000)
    monkeypatch.setattr(sorting, "_PIECE_BYTES", 5000)
    rng = random.Random(0)
    events = [event(timestamp=rng.randrange(50), user=str(number)) for number in range(2000)]
    in_order = [one["user"] for one in sorted(events, key=lambda one: one["timestamp"])]
    return write(tmp_path / "log.jsonl", jsonl(events)), in_order


def test_a_log_too_large_for_memory_is_sorted_the_same(large_log):
    path, in_order = large_log
    recording = Recording([path], SEARCH, InputSettings())
    assert recording.frame()["user"].to_list() == in_order
    batches = list(recording.batches(300, start=777))
    assert list(map(len, batches)) == [300, 300, 300, 300, 23]
    assert pl.concat(batches)["user"].to_list() == in_order[777:]


def test_no_room_to_sort_is_a_clear_error(large_log, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(InputError, match=r"cannot sort the input in .*absent.*TMPDIR"):
        record(large_log[0])
