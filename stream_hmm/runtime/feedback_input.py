"""Verdicts as they come in: one JSON object from the page or a topic, or a table in a file."""

from pathlib import Path
from typing import NotRequired, get_args

import pydantic
from typing_extensions import TypedDict

from stream_hmm.errors import InputError, explain
from stream_hmm.formats.labels import read_labels
from stream_hmm.rumours.posts import POST_SCHEMA, Veracity
from stream_hmm.runtime.feedback_store import Verdict
from stream_hmm.stream.events import fold
from stream_hmm.stream.schema import EVENT_CONFIG, Id


@pydantic.with_config(EVENT_CONFIG)
class ModeratorVerdict(TypedDict):
    thread_id: Id
    is_rumour: bool | None
    """Null withdraws an earlier verdict."""
    veracity: NotRequired[Veracity | None]


_ADAPTER = pydantic.TypeAdapter(ModeratorVerdict)


def read_verdict(document: bytes) -> Verdict:
    try:
        return Verdict(**_ADAPTER.validate_json(document))
    except pydantic.ValidationError as error:
        raise InputError(f"not a verdict: {explain(error)}") from error


def read_verdicts(path: Path) -> list[Verdict]:
    """The rows of a `--labels` table that say whether their thread is a rumour."""
    verdicts = []
    for row in read_labels(path, POST_SCHEMA).iter_rows(named=True):
        veracity = fold(row.get("veracity") or "") or None
        if veracity not in (None, *get_args(Veracity)):
            raise InputError(
                f"{path}: the veracity of {row['thread_id']} is not true, false or unverified"
            )
        if row.get("is_rumour") is not None:
            verdicts.append(Verdict(row["thread_id"], row["is_rumour"], veracity))
    if not verdicts:
        raise InputError(f"{path} holds no verdict: it needs the columns thread_id and is_rumour")
    return verdicts
