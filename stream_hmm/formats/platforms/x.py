"""X (Twitter): API v1.1, and API v2 as pages, as a stream or flattened."""

from collections.abc import Iterator

import msgspec
import polars as pl
from msgspec import Raw

from stream_hmm.formats.platforms.platform import Item, Platform, elements, limited, listed_under

X_V1 = Platform(
    "x-v1",
    "thread_id",
    signatures=(
        {"id_str", "created_at", "user"},
        {"statuses", "search_metadata"},
        {"delete.status"},
    ),
    paths={
        "id": ("id_str", "id"),
        "parent_id": ("in_reply_to_status_id_str", "in_reply_to_status_id"),
        "text": ("extended_tweet.full_text", "full_text", "text"),
        "user.followers": ("user.followers_count",),
        "user.friends": ("user.friends_count",),
        "user.statuses": ("user.statuses_count",),
        "user.listed": ("user.listed_count",),
        "_repost": ("retweeted_status.id_str", "retweeted_status.id"),
        "_delete": ("delete.status.id_str", "delete.status.id", "delete.favorite.tweet_id"),
        "_like": ("target_object.id", "favorited_status.id"),
        "_notice": (
            "limit.track",
            "warning.code",
            "disconnect.code",
            "scrub_geo.user_id",
            "status_withheld.id",
            "user_withheld.id",
        ),
    },
    ignored={
        cause: pl.col(f"_{cause}").is_not_null() for cause in ("repost", "delete", "like", "notice")
    },
    unpack=lambda line: listed_under(line, "statuses"),
    page_marks=(b'"statuses"',),
    infer_key=True,
)

# Values stay raw, so that they are judged as the wire format's are.
_NULL = Raw(b"null")


class _Metrics(msgspec.Struct, gc=False, omit_defaults=True):
    followers_count: Raw = _NULL
    following_count: Raw = _NULL
    tweet_count: Raw = _NULL
    post_count: Raw = _NULL
    listed_count: Raw = _NULL


class _User(msgspec.Struct, gc=False, omit_defaults=True):
    id: str | int | None = None
    created_at: Raw = _NULL
    verified: Raw = _NULL
    public_metrics: _Metrics | None = None


class _Reference(msgspec.Struct, gc=False):
    type: str = ""
    id: Raw = _NULL


class _Note(msgspec.Struct, gc=False):
    text: Raw = _NULL


class _Includes(msgspec.Struct, gc=False):
    users: list[_User] = []


class _Record(msgspec.Struct, gc=False, omit_defaults=True):
    """A post, or a response that holds posts."""

    id: Raw = _NULL
    conversation_id: Raw = _NULL
    created_at: Raw = _NULL
    text: Raw = _NULL
    note_tweet: _Note | None = None
    note_post: _Note | None = None
    author_id: str | int | None = None
    author: _User | None = None
    referenced_tweets: list[_Reference] | None = None
    referenced_posts: list[_Reference] | None = None
    action: Raw = _NULL
    delete: Raw = _NULL
    data: "_Record | list[Raw] | None" = None
    includes: _Includes | None = None
    meta: Raw = _NULL
    errors: Raw = _NULL
    parent_id: Raw = _NULL
    repost: bool = False


_decode = msgspec.json.Decoder(_Record).decode


def _unpack_v2(line: bytes) -> Iterator[Item]:
    for element in elements(line):
        record = _decode(element)
        users = record.includes.users if record.includes else []
        if isinstance(record.data, list):
            authors = {user.id: user for user in users}
            for raw in limited(record.data):
                post = _decode(raw)
                yield raw, _flattened(post, authors.get(post.author_id))
        elif record.data:
            found = [user for user in users if user.id == record.data.author_id]
            yield element, _flattened(record.data, found[0] if found else None)
        elif record.id != _NULL or record.meta == record.errors == _NULL:
            yield element, _flattened(record, None)


def _flattened(post: _Record, author: _User | None) -> bytes:
    post.author = post.author or author
    for reference in post.referenced_tweets or post.referenced_posts or ():
        if reference.type == "replied_to":
            post.parent_id = reference.id
        post.repost |= reference.type in ("retweeted", "reposted")
    post.referenced_tweets = post.referenced_posts = post.author_id = None
    return msgspec.json.encode(post)


X_V2 = Platform(
    "x-v2",
    "thread_id",
    signatures=(
        {"id", "text", "author_id", "conversation_id"},
        {"id", "text", "edit_history_tweet_ids"},
        {"id", "action", "created_at", "reason"},
        {"data", "includes"},
        {"data", "matching_rules"},
        {"data", "meta.result_count"},
        {"data.id", "data.text", "data.conversation_id"},
    ),
    paths={
        "thread_id": ("conversation_id",),
        "text": ("note_tweet.text", "note_post.text", "text"),
        "user.followers": ("author.public_metrics.followers_count",),
        "user.friends": ("author.public_metrics.following_count",),
        "user.statuses": ("author.public_metrics.tweet_count", "author.public_metrics.post_count"),
        "user.listed": ("author.public_metrics.listed_count",),
        "user.verified": ("author.verified",),
        "user.created_at": ("author.created_at",),
        "_repost": ("repost",),
        "_delete": ("action", "delete"),
    },
    ignored={cause: pl.col(f"_{cause}").is_not_null() for cause in ("repost", "delete")},
    unpack=_unpack_v2,
    infer_key=True,
)
