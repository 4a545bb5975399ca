"""The events of a custom monitor: a few fixed fields, and those that its settings name."""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired

from pydantic import BeforeValidator, with_config
from typing_extensions import TypedDict, get_type_hints

from stream_hmm.stream.schema import EVENT_CONFIG, LABEL, Amount, Id, Schema, Text, Time


def _spelt(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


Group = Annotated[Text, BeforeValidator(_spelt)]
"""The name of a class or a condition, which may be `true` or `false`."""


class CustomEvent(TypedDict):
    session_id: Id
    timestamp: Time
    action: NotRequired[Text | None]
    duration: NotRequired[Amount | None]
    user: NotRequired[Text | None]
    task: NotRequired[Text | None]
    label: NotRequired[Annotated[Group | None, LABEL]]


FIXED_FIELDS: dict[str, Any] = get_type_hints(CustomEvent, include_extras=True)


def schema_with(optional: Mapping[str, Any], one_of: tuple[str, ...]) -> Schema:
    """The schema of `CustomEvent` with more fields, of which an event needs `one_of`."""
    added = {name: NotRequired[kind | None] for name, kind in optional.items()}
    fields = FIXED_FIELDS | {name: added[name] for name in added if name not in FIXED_FIELDS}
    if one_of == ("action",):
        fields, one_of = fields | {"action": Text}, ()
    event_type = TypedDict("CustomEvent", fields)  # type: ignore[misc]
    return Schema(with_config(EVENT_CONFIG)(event_type), "session_id", "timestamp", one_of)
