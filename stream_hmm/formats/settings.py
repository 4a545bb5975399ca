"""The `[input]` table: how records become events."""

from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from stream_hmm.stream.settings import Section

Format = Literal[
    "auto",
    "jsonl",
    "csv",
    "tsv",
    "parquet",
    "x-v1",
    "x-v2",
    "jetstream",
    "mastodon",
    "reddit",
    "pheme",
    "rumoureval",
    "ubi",
    "sowiport",
]
FORMATS: tuple[str, ...] = get_args(Format)
TABLE_FORMATS = ("csv", "tsv", "sowiport")
FOLDER_FORMATS = ("pheme", "rumoureval")


class InputSettings(Section):
    format: Format = "auto"
    """`auto` goes by a file's name and a folder's layout, and otherwise reads JSON Lines."""
    fields: dict[str, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)
    """For an event's field, the column or the dotted path that holds it in your records."""
    infer_key: bool = False
    """Where a record has no thread or session id, follow `parent_id`, or cut by `user` and time."""
    time_zone: str = "UTC"
    """The zone of times that state none, such as `Europe/Berlin`."""
    date_order: Literal["day-first", "month-first"] | None = None
    """How to read a date such as 01/02/2024."""
    time_format: str | None = None
    """A `strptime` pattern, for times in a form that is not recognised."""
    epoch_unit: Literal["s", "ms", "us", "ns", "spreadsheet"] | None = None
    """The unit of times that are numbers. By default, their size decides among the first four."""
    decimal_mark: Literal[".", ","] | None = None
    """How to read a number such as 1,234 in a table."""

    @field_validator("fields", mode="before")
    @classmethod
    def _undo_dotted_keys(cls, fields: object) -> object:
        """TOML makes a table of `user.followers = ...` unless the key is quoted."""
        if not isinstance(fields, dict):
            return fields
        flat: dict[str, object] = {}
        for name, path in fields.items():
            if isinstance(path, dict):
                flat |= {f"{name}.{inner}": value for inner, value in path.items()}
            else:
                flat[name] = path
        return flat

    @field_validator("time_zone")
    @classmethod
    def _zone_exists(cls, name: str) -> str:
        try:
            if name != "UTC":
                ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone such as Europe/Berlin") from None
        return name
