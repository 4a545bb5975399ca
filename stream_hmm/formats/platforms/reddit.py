"""Reddit's submissions and comments: bare, as in dumps, or in the API's listings and trees."""

from collections.abc import Iterator

import polars as pl

from stream_hmm.formats.platforms.platform import Item, Platform, elements, members


def _unpack(value: bytes) -> Iterator[Item]:
    for thing in elements(value):
        if b'"children"' not in thing:
            yield thing, thing
            continue
        outer = members(thing)
        inner = members(outer["data"]) if "data" in outer else outer
        if bytes(outer.get("kind", b"")) == b'"Listing"':
            yield from _unpack(bytes(inner.get("children", b"[]")))
            continue
        yield thing, thing
        if (replies := bytes(inner.get("replies", b""))).startswith(b"{"):
            yield from _unpack(replies)


def _bare(name: str) -> pl.Expr:
    return pl.col(name).str.replace(r"^t[13]_", "")


_PLACES = {
    "id": "id",
    "thread_id": "link_id",
    "parent_id": "parent_id",
    "created_at": "created_utc",
    "text": "body",
    "_title": "title",
    "_selftext": "selftext",
}
_IS_SUBMISSION = pl.col("_title").is_not_null()
_SUBMISSION = pl.concat_str(
    "_title", pl.col("_selftext").replace("", None), separator="\n\n", ignore_nulls=True
)

REDDIT = Platform(
    "reddit",
    "thread_id",
    signatures=(
        {"created_utc", "link_id", "body"},
        {"created_utc", "title", "subreddit"},
        {"kind", "data.children"},
        {"kind", "data.created_utc"},
    ),
    paths={name: (key, f"data.{key}") for name, key in _PLACES.items()} | {"_kind": ("kind",)},
    derived={
        "thread_id": _bare("thread_id").fill_null(pl.when(_IS_SUBMISSION).then("id")),
        "parent_id": _bare("parent_id"),
        "text": pl.col("text").fill_null(pl.when(_IS_SUBMISSION).then(_SUBMISSION)),
    },
    ignored={"stub for more comments": pl.col("_kind") == "more"},
    unpack=_unpack,
    page_marks=(b'"children"',),
)
