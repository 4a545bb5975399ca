"""The tables of an evaluation.

A scored event has the true `wait_s` (null if no mark came), `eta_mean_s`, and three structs with
a field for each method: `live` (an interval), `hindsight` (seconds) and `p_end`.
"""

import polars as pl

from stream_hmm.arrays import Floats
from stream_hmm.search.coverage import held
from stream_hmm.search.state import HIGH, LOW, MEDIAN
from stream_hmm.stream.report import Table

MONITOR = "monitor"
_P_END_EDGES = (0.0, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0)
_WAIT = pl.col("wait_s")
_ENDED = _WAIT.is_null().cast(pl.Float64)


def interval(numbers: Floats) -> pl.Series:
    columns = {"low": numbers[LOW], "median": numbers[MEDIAN], "high": numbers[HIGH]}
    return pl.DataFrame(columns).to_struct()


def tables(events: pl.DataFrame, summaries: pl.DataFrame) -> dict[str, Table]:
    marked = events.drop_nulls("wait_s")
    frames = {
        "time_to_mark": ("Time to the next mark, live", _live(marked)),
        "thesis_methods": (
            "Reading that ends in a mark (thesis 4.8); all but the monitor are told its actions",
            _hindsight(marked),
        ),
        "session_end": ("Chance that the session ends first, on all events", _brier(events)),
        "session_end_calibration": ("The monitor's p_end, in bins", _calibration(events)),
        "sessions": ("Sessions", _sessions(summaries, marked)),
    }
    return {
        name: Table(title, list(frame.with_columns(pl.col(pl.Float64).round(4)).to_dicts()))
        for name, (title, frame) in frames.items()
    }


def _by_method(events: pl.DataFrame, column: str, **measures: pl.Expr) -> pl.DataFrame:
    """The measures of each field of a struct, which they know as `said`."""
    return pl.concat(
        events.with_columns(said=pl.col(column).struct[method])
        .drop_nulls("said")
        .select(method=pl.lit(method), **measures, events=pl.len())
        for method in events[column].struct.fields
    )


def _error(predicted: pl.Expr) -> pl.Expr:
    return (predicted.log1p() - _WAIT.log1p()).abs().mean()


def _live(events: pl.DataFrame) -> pl.DataFrame:
    said = pl.col("said").struct
    coverage = held(_WAIT, said["low"], said["high"]).mean()
    return _by_method(events, "live", error=_error(said["median"]), coverage=coverage)


def _hindsight(events: pl.DataFrame) -> pl.DataFrame:
    told = pl.col("hindsight").struct
    live = pl.col("live").struct[MONITOR].struct["median"].alias(MONITOR)
    stretches = events.filter(told[0].is_not_null(), _WAIT > 0).with_columns(told.with_fields(live))
    relative = pl.col("said") / _WAIT - 1
    return _by_method(
        stretches,
        "hindsight",
        error=_error(pl.col("said")),
        median_relative_error=relative.median(),
        mean_absolute_relative_error=relative.abs().mean(),
    )


def _brier(events: pl.DataFrame) -> pl.DataFrame:
    said = pl.col("said")
    brier = (said - _ENDED).pow(2).mean()
    return _by_method(events, "p_end", brier=brier, predicted=said.mean(), observed=_ENDED.mean())


def _calibration(events: pl.DataFrame) -> pl.DataFrame:
    said = pl.col("p_end").struct[MONITOR]
    edge = pl.lit(pl.Series(_P_END_EDGES))
    return (
        events.group_by(up_to=edge.gather(edge.search_sorted(said).clip(1)))
        .agg(predicted=said.mean(), observed=_ENDED.mean(), events=pl.len())
        .sort("up_to")
    )


def _sessions(summaries: pl.DataFrame, marked: pl.DataFrame) -> pl.DataFrame:
    return summaries.select(
        sessions=pl.len(),
        reach_last_phase=pl.col("transition_s").is_not_null().mean(),
        median_transition_share=pl.median("transition_share"),
        struggling=(pl.col("struggles") > 0).mean(),
        struggling_alerts=pl.sum("struggles"),
        mean_wait_s=marked["wait_s"].mean(),
        mean_eta_mean_s=marked["eta_mean_s"].mean(),
    )
