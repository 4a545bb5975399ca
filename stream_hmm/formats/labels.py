"""A table of labels by thread or session, as `--labels` takes it."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, NotRequired

import polars as pl
from pydantic import with_config
from typing_extensions import TypedDict

from stream_hmm.errors import InputError
from stream_hmm.formats.diagnosis import printable
from stream_hmm.formats.files import Input
from stream_hmm.formats.mapping import FieldMapping
from stream_hmm.formats.platforms.platform import PLAIN
from stream_hmm.formats.settings import InputSettings
from stream_hmm.formats.walk import Walk
from stream_hmm.stream.report import no_progress
from stream_hmm.stream.schema import EVENT_CONFIG, Amount, Flag, Id, Schema, Text

WEIGHT = "weight"


def read_labels(path: Path, schema: Schema) -> pl.DataFrame:
    """One row for each key, with the label columns and the `weight` that the table fills.

    Labels are few and each one counts, so a bad row is an error.
    """
    table, frames = _table_schema(schema), []
    mapping = FieldMapping(table, InputSettings(), PLAIN, labels=True)
    with ExitStack() as stack:
        for _, decoded in Walk([Input(path, stack)], mapping, no_progress).decoded():
            if decoded.rejects:
                raise InputError(str(decoded.rejects[0]))
            frames.append(decoded.events)
    names = [field.name for field in schema.fields if field.label]
    labels = pl.concat([pl.DataFrame(schema=table.dtypes(labels=True)), *frames])
    filled = [column.name for column in labels if column.null_count() < len(column)]
    if set(filled).isdisjoint(names):
        raise InputError(f"{path} holds no labels: it needs a column {' or '.join(names)}")
    labelled = pl.any_horizontal(pl.col(names).is_not_null())
    labels = labels.filter(labelled).select(filled).unique(maintain_order=True)
    if len(torn := labels.filter(labels[schema.key].is_duplicated())):
        raise InputError(f"{path}: {printable(torn[schema.key][0])} has rows that disagree")
    return labels


def with_labels(events: pl.DataFrame, path: Path, schema: Schema) -> pl.DataFrame:
    """The events with the table's labels, which go before any that they had."""
    labels = read_labels(path, schema)
    if not events[schema.key].is_in(labels[schema.key].implode()).any():
        example = printable(labels[schema.key][0])
        raise InputError(f"{path}: no {schema.key} in it, such as {example}, is in the input")
    both = [name for name in labels.columns if name in events and name != schema.key]
    joined = events.join(labels, on=schema.key, how="left", suffix=" given", maintain_order="left")
    merged = joined.with_columns(pl.coalesce(f"{name} given", name).alias(name) for name in both)
    return merged.drop(f"{name} given" for name in both)


def _table_schema(schema: Schema) -> Schema:
    hints: dict[str, Any] = {schema.key: Id}
    for field in schema.fields:
        if field.label:
            hints[field.name] = NotRequired[Flag | None if field.kind == "flag" else Text | None]
    hints[WEIGHT] = NotRequired[Amount | None]
    row = TypedDict("Labels", hints)  # type: ignore[misc]
    return Schema(with_config(EVENT_CONFIG)(row), schema.key, time="")
