"""`evaluate` for search: the real monitor scores users who are held out in turn."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from stream_hmm.arrays import Floats
from stream_hmm.errors import InputError
from stream_hmm.search import scores
from stream_hmm.search.events import ACTIONS
from stream_hmm.search.hindsight import thesis_methods
from stream_hmm.search.model import SearchModel
from stream_hmm.search.monitor import SearchMonitor
from stream_hmm.search.phases import filter_sessions, fit_phases
from stream_hmm.search.sessions import Sessions, read_sessions
from stream_hmm.search.settings import SearchSettings, TrainingSettings
from stream_hmm.search.state import LEVELS, MEAN, OUTCOMES
from stream_hmm.search.structure import Structure
from stream_hmm.search.training import MOST_ROWS, fit_model
from stream_hmm.stream.report import Progress, Report, no_progress

_BATCH = 100_000
_NEVER_S = 3e9


@dataclass(frozen=True)
class _Fold:
    events: pl.DataFrame
    """A row for each held-out event, with the columns that `scores` reads."""
    summaries: pl.DataFrame
    supports_phases: bool


def evaluate(
    events: pl.DataFrame, settings: SearchSettings, progress: Progress = no_progress
) -> Report:
    """Score the live estimates beside baselines. No method is told an action's `duration`."""
    sessions, counts = read_sessions(events, settings)
    sessions = sessions.without_stated_durations()
    count = min(settings.training.folds, sessions.users_with_waits())
    if count < 2:
        raise InputError("only one session has an event before a mark, so none can be held out")
    fold, folds = sessions.folds(count, settings.training.seed), []
    for index in range(count):
        progress("Scoring held-out users", index, count)
        seen, unseen = sessions.where(fold != index), sessions.where(fold == index)
        with threadpool_limits(1):  # As in training.
            folds.append(_score_fold(seen, unseen, settings))
    progress("Scoring held-out users", count, count)

    scored = pl.concat([each.events for each in folds])
    summaries = pl.concat([each.summaries for each in folds])
    notes = [
        f"{count} folds of {sessions.count('user'):,} users (or sessions, where they are unnamed "
        "or too few), with `duration` withheld. The error is the mean of "
        "|ln(1 + predicted) - ln(1 + actual)|, in seconds, over events that have a later mark."
    ]
    if doubts := sum(not each.supports_phases for each in folds):
        notes.append(f"In {doubts} of {count} folds, training did not support more than one phase.")
    if counts.ignored:
        notes.append(f"Ignored, as no action is mapped: {counts.describe_ignored()}.")
    return Report(scores.tables(scored, summaries), notes)


def _score_fold(seen: Sessions, unseen: Sessions, settings: SearchSettings) -> _Fold:
    model, report = fit_model(seen, settings.training)
    estimates, summaries = _monitor(model, unseen, settings.struggling_factor)
    live = {
        scores.MONITOR: estimates.select(OUTCOMES[:MEAN]).to_numpy().T,
        "without adaptation": filter_sessions(model.replace(adaptation={}), unseen).numbers,
        "plain Markov chain": filter_sessions(_markov_chain(seen), unseen).numbers,
        **_medians(seen, unseen),
    }
    ends, action = np.isnan(seen["wait_s"]), seen["action"]
    size = len(seen.actions)
    end_rates = (np.bincount(action, ends, size) + ends.mean()) / (
        np.bincount(action, None, size) + 1
    )
    events = unseen.rows.select(
        "wait_s",
        estimates["eta_mean_s"],
        live=pl.DataFrame({name: scores.interval(rows) for name, rows in live.items()}).to_struct(),
        hindsight=pl.DataFrame(thesis_methods(model, unseen), nan_to_null=True).to_struct(),
        p_end=pl.struct(
            estimates["p_end"].alias(scores.MONITOR),
            pl.Series("per-action rate", end_rates[unseen["action"]]),
            pl.lit(ends.mean()).alias("global rate"),
        ),
    ).filter(~unseen["derived"])
    sizes = report.tables["sizes"].rows if "sizes" in report.tables else []
    supported = any(size["chosen"] and size["supports_phases"] for size in sizes)
    return _Fold(events, summaries, supported or len(model.phases) == 1)


def _monitor(
    model: SearchModel, sessions: Sessions, struggling_factor: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The estimate for each row, and the summary of each session.

    The sessions are already cut, mapped and given their marks, so those settings are left out.
    """
    settings = SearchSettings(
        actions=dict.fromkeys(sessions.actions[len(ACTIONS) :], ()),
        idle_timeout_s=_NEVER_S,
        max_live_keys=len(sessions),
        struggling_factor=struggling_factor,
    )
    monitor = SearchMonitor(model, settings)
    events = sessions.rows.select(
        session_id=pl.col("session").cast(pl.String),
        timestamp=(pl.col("age_s") * 1e6).round().cast(pl.Int64),
        action=pl.Series(sessions.actions).gather(sessions["action"]),
    )
    batches = map(monitor.process_frame, events.iter_slices(_BATCH))
    estimates = pl.concat([batch.frame("search.estimate").select(OUTCOMES) for batch in batches])
    return estimates, pl.concat([batch.frame("search.closed") for batch in monitor.finish()])


def _markov_chain(sessions: Sessions) -> SearchModel:
    """One state for each action, and so nothing hidden."""
    structure = Structure(TrainingSettings(phases=("all",)), sessions.symbols(), variants=1)
    return fit_phases(structure, sessions.sample(MOST_ROWS, 0), restarts=1)[0]


def _medians(seen: Sessions, unseen: Sessions) -> dict[str, Floats]:
    """The quantiles of the training waits, (levels, rows): by action, and over all of them."""
    waits = seen.where(pl.col("wait_s").is_not_null())
    overall = np.quantile(waits["wait_s"], LEVELS)
    own = [waits["wait_s"][waits["action"] == code] for code in range(len(seen.actions))]
    by_action = np.array([np.quantile(some, LEVELS) if len(some) else overall for some in own])
    return {
        "per-action median": by_action[unseen["action"]].T,
        "global median": np.tile(overall, (len(unseen), 1)).T,
    }
