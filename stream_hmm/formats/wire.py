"""Events back into the wire format."""

from collections.abc import Sequence

import polars as pl

from stream_hmm.stream.schema import Field, Schema


def encode(events: pl.DataFrame, schema: Schema) -> pl.Series:
    """A JSON object for each event, without its labels or the fields that the frame lacks."""
    fields = [field for field in schema.fields if not field.label and field.name in events]
    return events.select(pl.struct(_members(fields, "")).struct.json_encode()).to_series()


def _members(fields: Sequence[Field], prefix: str) -> list[pl.Expr]:
    groups: dict[str, list[Field]] = {}
    for field in fields:
        groups.setdefault(field.name.removeprefix(prefix).split(".")[0], []).append(field)
    return [_value(group, prefix + key).alias(key) for key, group in groups.items()]


def _value(group: Sequence[Field], name: str) -> pl.Expr:
    if group[0].name != name:
        known = pl.any_horizontal(_column(field).is_not_null() for field in group)
        return pl.when(known).then(pl.struct(_members(group, f"{name}.")))
    if group[0].kind == "time":
        return _column(group[0]).cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    return _column(group[0])


def _column(field: Field) -> pl.Expr:
    return pl.selectors.by_name(field.name).as_expr()
