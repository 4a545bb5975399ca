"""What an input event looks like.

An event type is declared once, as a `TypedDict` of the types below. Its validator, its JSON Schema
and its columns all follow from that declaration.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, get_args

import polars as pl
import pydantic
from typing_extensions import get_type_hints, is_typeddict

from stream_hmm.errors import InputError, explain

MAX_ID_CHARACTERS = 1024
MAX_TEXT_CHARACTERS = 100_000
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)

Kind = Literal["id", "text", "time", "number", "amount", "flag"]
DTYPES: dict[Kind, type[pl.DataType]] = {
    "id": pl.String,
    "text": pl.String,
    "time": pl.Int64,  # Microseconds since 1970, UTC.
    "number": pl.Float64,
    "amount": pl.Float64,
    "flag": pl.Boolean,
}


@dataclass(frozen=True)
class Tag:
    """Says, inside `Annotated`, what kind of field this is or that it is a label."""

    name: str


Id = Annotated[str, pydantic.Field(min_length=1, max_length=MAX_ID_CHARACTERS), Tag("id")]
Text = Annotated[str, pydantic.Field(max_length=MAX_TEXT_CHARACTERS), Tag("text")]
Time = Annotated[datetime, Tag("time")]
Number = Annotated[float, pydantic.Field(allow_inf_nan=False), Tag("number")]
Amount = Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False), Tag("amount")]
Flag = Annotated[bool, Tag("flag")]
LABEL = Tag("label")
EVENT_CONFIG = pydantic.ConfigDict(coerce_numbers_to_str=True)


@dataclass(frozen=True)
class Field:
    """One column. The name of a nested field is its path, as in `user.followers`."""

    name: str
    kind: Kind
    required: bool
    label: bool


@dataclass(frozen=True)
class Schema:
    """An event type, with the fields that hold its key and its time.

    An event needs at least one of the fields in `one_of`, if any are named.
    """

    event_type: Any
    key: str
    time: str
    one_of: tuple[str, ...] = ()

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        return tuple(_flatten(self.event_type))

    @cached_property
    def adapter(self) -> pydantic.TypeAdapter[dict[str, Any]]:
        return pydantic.TypeAdapter(self.event_type)

    @cached_property
    def _labels(self) -> frozenset[str]:
        return frozenset(field.name for field in self.fields if field.label)

    def dtypes(self, *, labels: bool) -> dict[str, type[pl.DataType]]:
        """The columns of a frame of these events."""
        return {f.name: DTYPES[f.kind] for f in self.fields if labels or not f.label}

    def read(self, event: Mapping[str, Any], *, labels: bool = False) -> dict[str, Any]:
        """Validate one event in the wire format, and flatten it to a frame's row."""
        if self._labels and not labels:
            event = {name: value for name, value in event.items() if name not in self._labels}
        try:
            row = _flat_row(self.adapter.validate_python(event))
        except pydantic.ValidationError as error:
            raise InputError(explain(error)) from error
        if self.one_of and all(row.get(name) is None for name in self.one_of):
            raise InputError(f"needs {' or '.join(self.one_of)}")
        return row

    def frame(self, events: Iterable[Mapping[str, Any]], *, labels: bool = False) -> pl.DataFrame:
        """Validate events in the wire format, and lay them out in columns."""
        rows = []
        for index, event in enumerate(events):
            try:
                rows.append(self.read(event, labels=labels))
            except InputError as error:
                raise InputError(f"event {index}: {error}") from error
        return pl.from_dicts(rows, schema=self.dtypes(labels=labels))


def _flat_row(event: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, value in event.items():
        if isinstance(value, dict):
            row |= _flat_row(value, f"{prefix}{name}.")
        elif isinstance(value, datetime):
            aware = value if value.tzinfo else value.replace(tzinfo=UTC)
            row[prefix + name] = (aware - EPOCH) // MICROSECOND
        else:
            row[prefix + name] = value
    return row


def _flatten(event_type: Any, prefix: str = "") -> Iterator[Field]:
    for name, hint in get_type_hints(event_type, include_extras=True).items():
        parts = list(_parts(hint))
        if nested := next(filter(is_typeddict, parts), None):
            yield from _flatten(nested, f"{prefix}{name}.")
            continue
        kind = next(kind for kind in DTYPES if Tag(kind) in parts)
        required = not prefix and name in event_type.__required_keys__
        yield Field(prefix + name, kind, required, label=LABEL in parts)


def _parts(hint: Any) -> Iterator[Any]:
    yield hint
    for argument in get_args(hint):
        yield from _parts(argument)
