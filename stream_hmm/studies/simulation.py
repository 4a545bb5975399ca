"""Seeded events in the wire format, drawn from any monitor's model."""

import polars as pl

from stream_hmm.custom.model import CustomModel
from stream_hmm.custom.sampling import sample as sample_custom
from stream_hmm.errors import InputError
from stream_hmm.rumours.model import RumourModel
from stream_hmm.rumours.sampling import sample as sample_threads
from stream_hmm.search.model import SearchModel
from stream_hmm.search.simulation import sample as sample_searches
from stream_hmm.stored import ModelFile

SIMULATED = "simulated-"
"""Every simulated id starts with this, so that such a log is never taken for a real one."""

_LENGTH = 50
_MOST_EVENTS = 50_000_000


def simulate(model: ModelFile, count: int, seed: int, length: int | None = None) -> pl.DataFrame:
    """The events of `count` sessions or threads. `length` is that of a custom model's sessions."""
    if isinstance(model, CustomModel):
        if count * (length or _LENGTH) > _MOST_EVENTS:
            raise InputError(f"that is over {_MOST_EVENTS:,} events: draw them in parts, by seed")
        events = sample_custom(model, count, seed, length or _LENGTH)
    elif length is not None:
        raise InputError(f"--length is for custom models: a {model.monitor} model has its own")
    elif isinstance(model, SearchModel):
        events = sample_searches(model, count, seed)
    else:
        assert isinstance(model, RumourModel)
        events = sample_threads(model, count, seed)
    ids = pl.selectors.by_name("session_id", "thread_id", "id", "parent_id", require_all=False)
    times = pl.selectors.by_name("timestamp", "created_at", require_all=False)
    return events.with_columns(
        (SIMULATED + ids.as_expr()).name.keep(), times.cast(pl.Datetime("us", "UTC"))
    )
