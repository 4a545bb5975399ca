"""Bluesky's Jetstream."""

import polars as pl

from stream_hmm.formats.platforms.platform import Platform

_COLLECTION = pl.col("_collection")
_URI = pl.format("at://{}/{}/{}", "_did", _COLLECTION, "_rkey")

JETSTREAM = Platform(
    "jetstream",
    "thread_id",
    signatures=({"did", "time_us", "kind"},),
    paths={
        "thread_id": ("commit.record.reply.root.uri",),
        "parent_id": ("commit.record.reply.parent.uri",),
        "created_at": ("time_us",),  # The record's own `createdAt` is whatever its author claims.
        "text": ("commit.record.text",),
        "_did": ("did",),
        "_kind": ("kind",),
        "_operation": ("commit.operation",),
        "_collection": ("commit.collection",),
        "_rkey": ("commit.rkey",),
    },
    derived={"id": _URI, "thread_id": pl.col("thread_id").fill_null(_URI)},
    ignored={
        "account or identity": pl.col("_kind") != "commit",
        "delete": pl.col("_operation") == "delete",
        "like": _COLLECTION == "app.bsky.feed.like",
        "repost": _COLLECTION == "app.bsky.feed.repost",
        "other collection": _COLLECTION != "app.bsky.feed.post",
        "edit": pl.col("_operation") == "update",
    },
)
