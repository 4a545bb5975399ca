"""No input gives a traceback, and no line goes unaccounted for."""

import contextlib
import gzip
import io
import json
import random
import tarfile
import zipfile

import polars as pl
import pytest

from stream_hmm.errors import InputError
from stream_hmm.formats.files import zstd
from tests.formats.documented import FILES
from tests.formats.reading import POSTS, SEARCH, decode, event, jsonl, post, record, write

ROUNDS = 20
SPLINTERS = [
    *(bytes([byte]) for byte in b'{}[]",;:\\\n\r\t\0\xff-e.'),
    *(b"null", b"true", b"\\ud800", b"9" * 25, b"\xef\xbb\xbf", "٣".encode(), b"1e999"),
]
VALUES = [
    None,
    True,
    -1,
    1e300,
    2**64,
    "",
    "x",
    "٣/٣/٢٠٢٤",
    "1,5",
    [],
    [None],
    [[]],
    {},
    {"id": {}},
]
PLATFORMS = {
    "x-v1": POSTS,
    "x-v2": POSTS,
    "jetstream": POSTS,
    "mastodon": POSTS,
    "reddit": POSTS,
    "ubi": SEARCH,
}


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(content))
        content[at : at + rng.choice([0, 1, 1, 8])] = rng.choice(SPLINTERS)
    return bytes(content)


def mistyped(value, rng):
    if rng.random() < 0.08:
        return rng.choice(VALUES)
    if isinstance(value, dict):
        return {key: mistyped(inner, rng) for key, inner in value.items()}
    return [mistyped(inner, rng) for inner in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", PLATFORMS)
def test_platform_records_survive_damage(name):
    rng = random.Random(name)
    content = next(text for file, text in FILES.items() if file.startswith(name))
    sound = [json.loads(line) for line in content.splitlines()]
    lines = [jsonl([mistyped(one, rng)]) for one in sound * 10 * ROUNDS]
    lines += [damaged(jsonl([one]), rng) for one in sound * 10 * ROUNDS]
    content = b"".join(lines)
    result = decode(content, PLATFORMS[name], format=name)
    assert len(result.events) + result.counts.records >= content.count(b"\n")
    assert result == decode(content, PLATFORMS[name], format=name, size=len(lines) // 5)


@pytest.mark.parametrize(
    ("sound", "schema"), [(event(duration=1), SEARCH), (post(user={"friends": 1}), POSTS)]
)
def test_every_damaged_line_is_accounted_for_once(sound, schema):
    rng = random.Random(0)
    content = b"".join(damaged(jsonl([mistyped(sound, rng)]), rng) for _ in range(100 * ROUNDS))
    result = decode(content + b"\n", schema)
    assert len(result.events) + result.counts.records == content.count(b"\n") + 1
    assert len({reject.position for reject in result.rejects}) == result.counts.rejected


def sound_files():
    events = [event(duration=1.5, timestamp="13/03/2024 10:00"), event(task='a "b",\nc'), event()]
    parquet, zipped, tarred = io.BytesIO(), io.BytesIO(), io.BytesIO()
    pl.DataFrame(events).write_parquet(parquet)
    with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("log.jsonl"), jsonl(events))
    with tarfile.open(fileobj=tarred, mode="w") as archive:
        member = tarfile.TarInfo("log.jsonl")
        member.size = len(jsonl(events))
        archive.addfile(member, io.BytesIO(jsonl(events)))
    return {
        "log.csv": pl.DataFrame(events).write_csv().encode(),
        "log.tsv": FILES["sowiport.tsv"].encode(),
        "log.json": json.dumps(events, indent=1).encode(),
        "log.txt": jsonl(events).decode().encode("utf-16"),
        "log.gz": gzip.compress(jsonl(events), mtime=0),
        "log.zst": zstd.compress(jsonl(events)),
        "log.zip": zipped.getvalue(),
        "log.tar": tarred.getvalue()[:1024],
        "log.parquet": parquet.getvalue(),
    }


@pytest.mark.parametrize("name", sound_files())
def test_a_damaged_file_is_read_or_refused(tmp_path, name):
    rng, content = random.Random(name), sound_files()[name]
    assert len(record(write(tmp_path / name, content)).events)
    for _ in range(ROUNDS):
        with contextlib.suppress(InputError):
            result = record(write(tmp_path / name, damaged(content, rng)))
            assert (
                not result.events.select("session_id", "timestamp").null_count().sum_horizontal()[0]
            )
