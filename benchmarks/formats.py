"""Reading each format, beside the wire format with the same events. All the data is simulated.

A row gives the seconds for 100 MB of input, so a ratio of 0.33 is a third of the wire format's
speed, byte for byte. Parquet is compressed, so it is also compared event for event.
"""

import json
import sys
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.harness import COMMAND, Row, best_seconds, main, run_process
from stream_hmm.formats.decoder import Decoder
from stream_hmm.formats.recorded import Recording
from stream_hmm.formats.settings import InputSettings
from stream_hmm.formats.wire import encode
from stream_hmm.rumours.posts import POST_SCHEMA
from stream_hmm.search.events import SEARCH_SCHEMA
from stream_hmm.stream.schema import Schema

Record = dict[str, Any]
_START = 1_700_000_000_000_000
_WORDS = "the a bridge police say is closed not true really why source now breaking @news #city &"


def simulate_posts(count: int, first: int = 0) -> pl.DataFrame:
    rng = np.random.default_rng(first)
    words = np.array(_WORDS.split())
    texts = pl.Series([" ".join(rng.choice(words, rng.integers(5, 40))) for _ in range(5000)])
    number = pl.int_range(first, first + count, eager=True)
    post, place = number + 10**18, number % 20
    columns = {
        "thread_id": (post - place).cast(pl.String),
        "id": post.cast(pl.String),
        "created_at": _START + number * 1_000_000,
        "text": texts.sample(count, with_replacement=True, seed=first),
        "parent_id": (post - 1).cast(pl.String).set(place == 0, None),
        "user.followers": rng.integers(0, 5000, count),
        "user.friends": rng.integers(0, 5000, count),
        "user.statuses": rng.integers(0, 50_000, count),
        "user.created_at": _START - rng.integers(0, 10**8, count) * 1_000_000,
    }
    return pl.DataFrame(columns)


def simulate_search(count: int, first: int = 0) -> pl.DataFrame:
    rng = np.random.default_rng(first)
    number = pl.int_range(first, first + count, eager=True)
    session = (number // 50 + rng.integers(0, 1000, count)).cast(pl.String)
    columns = {
        "session_id": "session-" + session,
        "timestamp": _START + number * 13_000,
        "action": rng.choice(["query", "snippet", "abstract", "mark"], count),
        "duration": rng.exponential(9, count).round(3),
        "user": "user-" + session,
    }
    return pl.DataFrame(columns)


def _spelled(time: int, pattern: str = "%Y-%m-%dT%H:%M:%S.000Z") -> str:
    return datetime.fromtimestamp(time / 1e6, UTC).strftime(pattern)


# Each platform's record is the least that it can be. Real ones have many more fields, which are
# only skipped, so they read at more bytes a second.
def _x_v1(post: Record) -> Record:
    pattern = "%a %b %d %H:%M:%S +0000 %Y"
    user = {f"{name}_count": post[f"user.{name}"] for name in ("followers", "friends", "statuses")}
    return {
        "created_at": _spelled(post["created_at"], pattern),
        "id_str": post["id"],
        "full_text": post["text"],
        "in_reply_to_status_id_str": post["parent_id"],
        "user": user | {"created_at": _spelled(post["user.created_at"], pattern)},
    }


def _x_v2(post: Record) -> Record:
    parents = [{"type": "replied_to", "id": post["parent_id"]}] if post["parent_id"] else []
    data = {"id": post["id"], "conversation_id": post["thread_id"], "author_id": "1"}
    data |= {"created_at": _spelled(post["created_at"]), "text": post["text"]}
    metrics = {"followers_count": post["user.followers"], "following_count": post["user.friends"]}
    user = {"id": "1", "created_at": _spelled(post["user.created_at"]), "public_metrics": metrics}
    return {"data": data | {"referenced_tweets": parents}, "includes": {"users": [user]}}


def _jetstream(post: Record) -> Record:
    did, collection = "did:example:abcdefghijklmnopqrst", "app.bsky.feed.post"
    root, parent = (f"at://{did}/{collection}/{post[name]}" for name in ("thread_id", "parent_id"))
    reply = {"root": {"uri": root}, "parent": {"uri": parent}} if post["parent_id"] else None
    commit = {"operation": "create", "collection": collection, "rkey": post["id"]}
    commit["record"] = {"text": post["text"], "reply": reply}
    return {"did": did, "time_us": post["created_at"], "kind": "commit", "commit": commit}


def _mastodon(post: Record) -> Record:
    account = {"followers_count": post["user.followers"], "following_count": post["user.friends"]}
    return {
        "id": post["id"],
        "created_at": _spelled(post["created_at"]),
        "in_reply_to_id": post["parent_id"],
        "content": f"<p>{post['text'].replace('&', '&amp;')}</p>",
        "account": account | {"created_at": _spelled(post["user.created_at"])},
    }


def _reddit(post: Record) -> Record:
    return {
        "id": post["id"],
        "link_id": f"t3_{post['thread_id']}",
        "parent_id": f"t1_{post['parent_id'] or post['thread_id']}",
        "created_utc": post["created_at"] // 10**6,
        "body": post["text"],
    }


def _ubi(event: Record) -> Record:
    names = {"query": "search", "snippet": "impression", "abstract": "click", "mark": "purchase"}
    return {
        "action_name": names[event["action"]],
        "client_id": event["user"],
        "session_id": event["session_id"],
        "timestamp": event["timestamp"] // 1000,
    }


def _as_table(events: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    times = [field.name for field in schema.fields if field.kind == "time" and field.name in events]
    return events.with_columns(pl.col(times).cast(pl.Datetime("us")))


def _write_sowiport(events: pl.DataFrame, path: Path) -> None:
    names = {"query": "search", "snippet": "view_record", "abstract": "view_description"}
    _as_table(events, SEARCH_SCHEMA).select(
        pl.row_index("log_id"),
        "session_id",
        date=pl.col("timestamp").dt.to_string("%F %T"),
        action_length=pl.col("duration").cast(pl.Int64),
        mapping_action_label=pl.col("action").replace(names | {"mark": "export_bib"}),
    ).write_csv(path, separator="\t")


def _wire(events: pl.DataFrame, schema: Schema) -> bytes:
    return f"{encode(events, schema).str.join(chr(10)).item()}\n".encode()


def _compare(
    scratch: Path, events: pl.DataFrame, schema: Schema, platforms: dict[str, Callable[..., Record]]
) -> Iterator[Row]:
    (scratch / "jsonl").write_bytes(_wire(events, schema))
    _as_table(events, schema).write_csv(scratch / "csv")
    _as_table(events, schema).write_parquet(scratch / "parquet")
    for name, convert in platforms.items():
        lines = (json.dumps(convert(event)) + "\n" for event in events.iter_rows(named=True))
        (scratch / name).write_text("".join(lines))
    names = ["csv", "parquet", *platforms]
    if schema is SEARCH_SCHEMA:
        _write_sowiport(events, scratch / "sowiport")
        names.append("sowiport")

    def seconds(name: str) -> float:
        def read() -> None:
            recording = Recording([scratch / name], schema, InputSettings(format=name))
            assert len(recording) == len(events), recording.counts

        return best_seconds(read)

    kind = "posts" if schema is POST_SCHEMA else "search events"
    for name in names:
        ours, wire = seconds(name), seconds("jsonl")
        size, wire_size = ((scratch / file).stat().st_size / 1e8 for file in (name, "jsonl"))
        yield Row(f"read 100 MB of {kind}, {name}", ours / size, "s", "wire", wire / wire_size)
        if name == "parquet":
            yield Row(f"read {len(events):,} {kind}, parquet", ours, "s", "wire", wire)
    values: list[bytes | None] = list(_wire(events.head(100), schema).splitlines())
    decoder = Decoder(schema, InputSettings())
    call = best_seconds(lambda: decoder.records(values, "topic"), repeats=200)
    yield Row(f"decode a batch of 100 {kind}", call * 1e3, "ms")


def run(scratch: Path) -> Iterator[Row]:
    platforms = {"x-v1": _x_v1, "x-v2": _x_v2, "jetstream": _jetstream, "mastodon": _mastodon}
    yield from _compare(
        scratch, simulate_posts(100_000), POST_SCHEMA, platforms | {"reddit": _reddit}
    )
    yield from _compare(scratch, simulate_search(400_000), SEARCH_SCHEMA, {"ubi": _ubi})


def run_large(scratch: Path) -> Iterator[Row]:
    """Whole replays of shuffled logs. The larger posts take 4 GB of disk."""
    kinds = {"search": (simulate_search, SEARCH_SCHEMA), "rumours": (simulate_posts, POST_SCHEMA)}
    for monitor, (simulate, schema) in kinds.items():
        for count in (1_000_000, 10_000_000):
            with (scratch / "log.jsonl").open("wb") as log:
                for first in (
                    np.random.default_rng(0).permutation(range(0, count, 100_000)).tolist()
                ):
                    log.write(
                        _wire(simulate(100_000, first).sample(fraction=1, shuffle=True), schema)
                    )
            usage = run_process([COMMAND, "replay", monitor, scratch / "log.jsonl"])
            yield Row(f"replay {monitor}, {count:,} shuffled events", usage.seconds)
            yield Row(f"replay {monitor}, {count:,} shuffled events, memory", usage.peak_gb, "GB")


if __name__ == "__main__":
    main(run_large if "--large" in sys.argv else run)
