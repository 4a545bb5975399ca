"""A search event in the wire format."""

from collections.abc import Mapping
from typing import Any, NotRequired

from pydantic import with_config
from typing_extensions import TypedDict

from stream_hmm.stream.schema import EVENT_CONFIG, Amount, Id, Schema, Text, Time

QUERY, SNIPPET, ABSTRACT, MARK = ACTIONS = ("query", "snippet", "abstract", "mark")
END = "(end)"
"""What a model emits in place of an action when a session is over."""


@with_config(EVENT_CONFIG)
class SearchEvent(TypedDict):
    """One thing that a searcher did."""

    session_id: Id
    timestamp: Time
    action: Id
    """`query`, `snippet`, `abstract`, `mark`, or a name that `[search.actions]` maps."""
    duration: NotRequired[Amount | None]
    """Seconds. Without it, an action lasts until the session's next event."""
    user: NotRequired[Text | None]
    task: NotRequired[Text | None]


SEARCH_SCHEMA = Schema(SearchEvent, key="session_id", time="timestamp")


def schema_with(fields: Mapping[str, Any]) -> Schema:
    """The search schema with further optional fields, given as types by their dotted paths."""
    if not fields:
        return SEARCH_SCHEMA
    event_type = _event_type("SearchEvent", fields, SearchEvent.__annotations__)
    return Schema(event_type, SEARCH_SCHEMA.key, SEARCH_SCHEMA.time)


def _event_type(name: str, fields: Mapping[str, Any], declared: Mapping[str, Any]) -> Any:
    hints = dict(declared)
    for path, hint in fields.items():
        head, nested, _ = path.partition(".")
        if nested:
            prefix = f"{head}."
            inner = {p.removeprefix(prefix): h for p, h in fields.items() if p.startswith(prefix)}
            hint = _event_type(head, inner, {})
        hints.setdefault(head, NotRequired[hint | None])
    return with_config(EVENT_CONFIG)(TypedDict(name, hints))  # type: ignore[operator]
