"""How a platform's records become events."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import polars as pl

Item = tuple[bytes, bytes]
"""One record out of a page: its original bytes, and the JSON to read in their place."""


@dataclass(frozen=True)
class Platform:
    name: str
    key: str | None = None
    """The key of the events that it gives."""
    signatures: tuple[set[str], ...] = ()
    """Top-level fields that, together, no other format has."""
    paths: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By field, the places to look in turn. A name such as `_kind` is only for the expressions."""
    derived: dict[str, pl.Expr] = field(default_factory=dict)
    """The fields that are more than a copy."""
    ignored: pl.Expr | None = None
    """Why a record is no event, or null."""
    unpack: Callable[[bytes], Iterable[Item]] | None = None
    """Takes a page apart. Raises `ValueError` for bad JSON."""
    infer_key: bool = False


PLAIN = Platform("jsonl")
