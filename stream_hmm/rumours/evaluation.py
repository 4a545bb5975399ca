"""Evaluating the rumour monitor on threads that training never saw."""

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from stream_hmm.errors import InputError
from stream_hmm.rumours.claim_report import VeracityReport, stance_rows, verdict_rows
from stream_hmm.rumours.flag_report import FlagReport
from stream_hmm.rumours.heads import stance_examples
from stream_hmm.rumours.holdout import Trial, choose_tests, run_trial
from stream_hmm.rumours.settings import RumourSettings
from stream_hmm.rumours.threads import gather
from stream_hmm.stream.report import Progress, Report, Table, no_progress

_NORMAL_DURATION_US = 1000e6


def evaluate(
    events: pl.DataFrame, settings: RumourSettings, progress: Progress = no_progress
) -> Report:
    """Train without each held-out part in turn, and score the real monitor on it."""
    training = settings.training
    threads = gather(_normalised(events) if training.normalise_time else events, settings, progress)
    tests, how = choose_tests(threads, training.hold_out)
    scored = np.any(tests, axis=0) & (threads.length >= training.shortest_thread)
    if not scored.any():
        raise InputError(
            f"no held-out thread has {training.shortest_thread} posts: "
            "lower rumours.min_posts and rumours.training.shortest_thread"
        )
    trials: list[Trial] = []
    with threadpool_limits(1):  # As in training.
        for tested in tests:
            progress("Evaluating", len(trials), len(tests))
            trials.append(run_trial(threads, tested, settings))
    progress("Evaluating", len(tests), len(tests))

    notes = [
        how,
        f"Scored {scored.sum():,} threads of {training.shortest_thread} or more posts, "
        f"of which {threads.is_rumour[scored].sum():,} are rumours.",
    ]
    tables = {}
    if any(threads.is_rumour[~tested].all() for tested in tests):
        notes.append("Every training thread is a rumour, so detection is not evaluated.")
    else:
        tables = FlagReport(threads, trials, settings).tables()
        tables["verdicts"] = Table("Verdicts on flagged threads", verdict_rows(threads, trials))
    tables |= VeracityReport(threads, trials, settings).tables()
    tables["stance"] = Table("Stance read from text", stance_rows(threads, trials))
    if not all(stance_examples(threads, ~tested).any() for tested in tests):
        notes.append("Stances come from the bundled model, which has seen some PHEME threads.")
    if training.normalise_time:
        notes.append("Times are normalised by each thread's end, which no live monitor knows.")
    if threads.unlabelled:
        notes.append(f"Left out {threads.unlabelled:,} threads with no label or weight.")
    return Report({name: table for name, table in tables.items() if table.rows}, notes)


def _normalised(events: pl.DataFrame) -> pl.DataFrame:
    """Every thread stretched to last 1,000 seconds (section 5.2.2 of the thesis)."""
    time = pl.col("created_at")
    start, end = time.min().over("thread_id"), time.max().over("thread_id")
    elapsed = (time - start) / (end - start).clip(1) * _NORMAL_DURATION_US
    stretched = events.with_columns(created_at=start + elapsed.round().cast(pl.Int64))
    return stretched.sort("created_at", maintain_order=True)
