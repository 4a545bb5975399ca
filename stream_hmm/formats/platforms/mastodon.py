"""Mastodon's statuses: timelines, contexts, search results and the streaming API."""

import html
import re
from collections.abc import Iterator

import msgspec
import polars as pl

from stream_hmm.formats.platforms.platform import Item, Platform, listed_under, members

_LISTS = ("ancestors", "descendants", "statuses")
_USUAL = ["&amp;", "&lt;", "&gt;", "&quot;", "&#39;"]
_STREAM_NOISE = re.compile(rb":|event:|data: ?\w+\s*$")


def _unpack(line: bytes) -> Iterator[Item]:
    if _STREAM_NOISE.match(line):
        return
    value = line.removeprefix(b"data:")
    if b'"payload"' in value and value.lstrip().startswith(b"{"):
        message = members(value)
        if "payload" in message:
            if bytes(message.get("event", b"")) == b'"update"':
                yield line, msgspec.json.decode(message["payload"], type=str).encode()
            return
    yield from listed_under(value, *_LISTS)


def _unescaped(texts: pl.Series) -> pl.Series:
    """Undo the few escapes that servers write in bulk, and any others text by text."""
    plain = texts.str.replace_many(_USUAL, list(map(html.unescape, _USUAL)))
    usual = texts.str.count_matches("|".join(_USUAL))
    rows = (texts.str.count_matches("&", literal=True) > usual).arg_true()
    others = pl.Series(list(map(html.unescape, texts.gather(rows))), dtype=pl.String)
    return plain.scatter(rows, others)


# A server sanitises this HTML down to a few plain tags, with every other `<` and `>` escaped.
_TEXT = (
    pl.col("text")
    .str.replace_all(r"</p>\s*<p[^>]*>", "\n\n")
    .str.replace_all(r"<br\s*/?>", "\n")
    .str.replace_all(r"<[^>]*>", "")
    .map_batches(_unescaped, pl.String)
)

MASTODON = Platform(
    "mastodon",
    "thread_id",
    signatures=(
        {"id", "content", "account.acct"},
        {"ancestors", "descendants"},
        {"event", "payload", "stream"},
    ),
    paths={
        "parent_id": ("in_reply_to_id",),
        "text": ("content",),
        "user.followers": ("account.followers_count",),
        "user.friends": ("account.following_count",),
        "user.statuses": ("account.statuses_count",),
        "user.created_at": ("account.created_at",),
        "_repost": ("reblog.id",),
    },
    derived={"text": _TEXT},
    ignored={"repost": pl.col("_repost").is_not_null()},
    unpack=_unpack,
    page_marks=tuple(f'"{key}"'.encode() for key in (*_LISTS, "payload")),
    infer_key=True,
)
