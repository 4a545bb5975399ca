"""How a platform's records become events."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import msgspec
import polars as pl

from stream_hmm.formats.limits import MAX_PAGE_RECORDS

Item = tuple[bytes, bytes]
"""One record out of a page: its original bytes, and the JSON to read in their place."""
ONCE = "_once"
"""The column by which rows that tell of the same action are known."""

_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])


@dataclass(frozen=True)
class Platform:
    name: str
    key: str | None = None
    """The key of the events that it gives."""
    signatures: tuple[set[str], ...] = ()
    """Sets of fields that no other format has together."""
    paths: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By field, the places to look in turn. A name such as `_kind` is only for the expressions."""
    derived: dict[str, pl.Expr] = field(default_factory=dict)
    """The fields that are more than a copy."""
    ignored: dict[str, pl.Expr] = field(default_factory=dict)
    """By cause, a test for the records that are no events. The first that holds counts."""
    unpack: Callable[[bytes], Iterator[Item]] | None = None
    """Takes a page apart. It raises `ValueError` for bad JSON."""
    page_marks: tuple[bytes, ...] = (b"",)
    """A JSON object that holds none of these is no page."""
    infer_key: bool = False


PLAIN = Platform("jsonl")


def elements(value: bytes) -> list[bytes]:
    """The elements of a JSON array, or any other value by itself."""
    if not value.lstrip().startswith(b"["):
        return [value]
    return limited(_ARRAY.decode(value))


def limited(records: list[msgspec.Raw]) -> list[bytes]:
    if len(records) > MAX_PAGE_RECORDS:
        raise msgspec.ValidationError(f"over {MAX_PAGE_RECORDS:,} records on one page")
    return list(map(bytes, records))


def members(value: bytes | msgspec.Raw) -> dict[str, msgspec.Raw]:
    return _OBJECT.decode(value)


def listed_under(value: bytes, *keys: str) -> Iterator[Item]:
    """The records of an array, or of an object's arrays under these keys, or the record itself."""
    for element in elements(value):
        parts = members(element) if any(f'"{key}"'.encode() in element for key in keys) else {}
        lists = [bytes(parts[key]) for key in keys if key in parts] or [element]
        yield from ((record, record) for records in lists for record in elements(records))
