"""A post in the wire format."""

from typing import Annotated, Literal, NotRequired, get_args

from pydantic import BeforeValidator, with_config
from typing_extensions import TypedDict

from stream_hmm.stream.schema import EVENT_CONFIG, LABEL, Flag, Id, Number, Schema, Text, Time

Stance = Literal["support", "deny", "query", "comment"]
STANCES: tuple[Stance, ...] = get_args(Stance)
Veracity = Literal["true", "false", "unverified"]
VERACITIES: tuple[Veracity, ...] = get_args(Veracity)


@with_config(EVENT_CONFIG)
class Author(TypedDict, total=False):
    """What the platform says of a post's author. A negative count is taken as missing."""

    followers: Number | None
    friends: Number | None
    statuses: Number | None
    listed: Number | None
    verified: Flag | None
    created_at: Time | None


def _object_or_none(user: object) -> object:
    """A bare name or id says nothing about the author, and is no reason to lose the post."""
    return user if isinstance(user, dict) else None


@with_config(EVENT_CONFIG)
class Post(TypedDict):
    """One post. It needs `text` or `stance`. Only `train` and `evaluate` read the labels."""

    thread_id: Id
    id: Id
    created_at: Time
    text: NotRequired[Text | None]
    stance: NotRequired[Text | None]
    parent_id: NotRequired[Text | None]
    user: NotRequired[Annotated[Author | None, BeforeValidator(_object_or_none)]]
    is_rumour: NotRequired[Annotated[Flag | None, LABEL]]
    veracity: NotRequired[Annotated[Text | None, LABEL]]
    event: NotRequired[Annotated[Text | None, LABEL]]
    split: NotRequired[Annotated[Text | None, LABEL]]


POST_SCHEMA = Schema(Post, key="thread_id", time="created_at", one_of=("text", "stance"))
