"""Input past a limit is refused in a process whose memory is capped below the input's size."""

import json
import subprocess
import sys

import pytest

from stream_hmm.errors import InputError
from stream_hmm.formats import documents
from stream_hmm.formats.files import zstd
from stream_hmm.formats.limits import MAX_PAGE_RECORDS, MAX_ROW_LINES
from stream_hmm.stream.schema import MAX_TEXT_CHARACTERS
from tests.formats.reading import POSTS, decode, event, jsonl, post, record, write

CAPPED = """
import json, resource, sys
from pathlib import Path
from stream_hmm.formats.recorded import Recording
from stream_hmm.formats.settings import InputSettings
from stream_hmm.search.events import SEARCH_SCHEMA

resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
reasons = []
note = lambda reject: reasons.append([Path(reject.source).name, reject.position, reject.reason])
recording = Recording([Path(sys.argv[1])], SEARCH_SCHEMA, InputSettings(), on_reject=note)
print(json.dumps([len(recording), reasons]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_an_endless_line_and_endless_nesting_are_refused_under_a_memory_cap(tmp_path):
    endless = zstd.compress(b"x" * 2**24) * 70 + zstd.compress(b"\n")
    deep = zstd.compress(b'{"a":' * 3_000_000 + b"\n" + jsonl([event()]))
    write(tmp_path / "a.jsonl.zst", endless + deep)
    header, row = zstd.compress(b"session_id,timestamp,action\n"), zstd.compress(b"s,1,query\n")
    write(
        tmp_path / "b.csv.zst",
        header + zstd.compress(b"x" * 2**24) * 3 + zstd.compress(b"\n") + row,
    )
    threads = {"POLARS_MAX_THREADS": "2", "OMP_NUM_THREADS": "1"}  # Each one's stack counts.
    command = [sys.executable, "-c", CAPPED, tmp_path]
    run = subprocess.run(command, capture_output=True, check=True, env=threads)
    assert json.loads(run.stdout) == [
        2,
        [
            ["a.jsonl.zst", 1, "longer than 16 MiB"],
            ["a.jsonl.zst", 2, "nested over 200 levels deep"],
            ["b.csv.zst", 2, "longer than 16 MiB"],
        ],
    ]


def test_text_is_limited_in_characters():
    longest = "é" * MAX_TEXT_CHARACTERS
    result = decode(jsonl([post(text=longest), post(text=longest + "é")]), POSTS)
    assert result.reasons == {2: "text: String should have at most 100000 characters"}


def test_a_page_of_too_many_records_is_one_reject():
    result = decode(jsonl([{"data": [1] * (MAX_PAGE_RECORDS + 1)}]), POSTS, format="x-v2")
    assert result.reasons == {1: "over 100,000 records on one page"}


def test_a_quote_that_never_closes_holds_back_a_bounded_number_of_rows():
    rows = 'session_id,timestamp,action\n"a,1,query\n' + "b,1,query\n" * (MAX_ROW_LINES + 5)
    result = decode(rows + 'c,1,query"\n', format="csv", size=900)
    assert (len(result.events), list(result.reasons)) == (MAX_ROW_LINES + 6, [2])


def test_a_document_that_is_too_large_or_too_deep_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="nested over"):
        record(write(tmp_path / "log.json", '[{"a":' * 100_000))
    monkeypatch.setattr(documents, "MAX_DOCUMENT_BYTES", 100)
    with pytest.raises(InputError, match="must be saved as JSON Lines"):
        record(write(tmp_path / "log.json", json.dumps([event()] * 2)))
