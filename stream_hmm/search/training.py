"""`train` for the search monitor."""

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from stream_hmm.errors import InputError
from stream_hmm.search.adaptation import with_adaptation
from stream_hmm.search.chain import Chain
from stream_hmm.search.model import SearchModel
from stream_hmm.search.phases import CLEAR_EVIDENCE, FOLDS, HeldOut, fit_phases, hold_out
from stream_hmm.search.sessions import Sessions, read_sessions
from stream_hmm.search.settings import SearchSettings, TrainingSettings
from stream_hmm.search.state import MARK_CODE, QUERY_CODE
from stream_hmm.search.structure import Structure
from stream_hmm.stream.report import Cell, Progress, Report, Table, no_progress

_STATES_PER_ACTION = (1, 2)
MOST_ROWS = 60_000


def train(
    events: pl.DataFrame, settings: SearchSettings, progress: Progress = no_progress
) -> tuple[SearchModel, Report]:
    """Fit a model to a recorded log, and say what was found."""
    sessions, counts = read_sessions(events, settings)
    with threadpool_limits(1):  # BLAS threads slow these small fits, and change their last digits.
        model, report = fit_model(sessions, settings.training, progress)
    if counts.ignored:
        report.notes.append(f"Ignored, as no action is mapped: {counts.describe_ignored()}.")
    return model, report


def fit_model(
    sessions: Sessions, settings: TrainingSettings, progress: Progress = no_progress
) -> tuple[SearchModel, Report]:
    sessions = _preprocessed(sessions, settings)
    some = sessions.sample(MOST_ROWS, settings.seed)
    sizes = [settings.states_per_action] if settings.states_per_action else _STATES_PER_ACTION
    structures = [Structure(settings, sessions.symbols(), size) for size in sizes]
    task, steps = "Fitting the search model", len(structures) + 2

    tried: dict[Structure, HeldOut] = {}
    for step, structure in enumerate(structures if some.users_with_waits() >= FOLDS else []):
        progress(task, step, steps)
        tried[structure] = hold_out(structure, some)
    chosen = max(tried, key=lambda each: tried[each].log_likelihood, default=structures[0])
    progress(task, steps - 2, steps)
    model, converged = fit_phases(chosen, some, settings.restarts)
    progress(task, steps - 1, steps)
    if settings.adapt and tried:
        model = with_adaptation(model, some, tried[chosen], settings.seed)
    progress(task, steps, steps)

    report = Report({"phases": _phases(model)}, [_describe(sessions, some)])
    if tried:
        report.tables["sizes"] = _sizes(tried, chosen)
    if not converged:
        report.notes.append("Baum-Welch stopped at its limit of iterations, before it converged.")
    report.notes.extend(_phase_notes(model, settings, tried.get(chosen)))
    return model.replace(credit=settings.credit), report


def _preprocessed(sessions: Sessions, settings: TrainingSettings) -> Sessions:
    if settings.from_first_query:
        sessions = sessions.where((pl.col("action") == QUERY_CODE).cum_sum().over("session") > 0)
    if settings.only_timed_sessions:
        sessions = sessions.where(pl.col("timed").all().over("session"))
    marks = (pl.col("action") == MARK_CODE).sum().over("session")
    sessions = sessions.where(marks >= settings.min_marks)
    if not sessions.users_with_waits():
        raise InputError(
            "no session to train on has an event that is followed by a mark; "
            "see min_marks, from_first_query and only_timed_sessions under [search.training]"
        )
    return sessions


def _describe(sessions: Sessions, sample: Sessions) -> str:
    marks = np.count_nonzero(sessions["action"] == MARK_CODE)
    sampled = f" The phases are fitted to a sample of {len(sample):,} actions."
    return (
        f"Trained on {sessions.count('session'):,} sessions, with {len(sessions):,} actions "
        f"and {marks:,} marks.{sampled * (len(sample) < len(sessions))}"
    )


def _phases(model: SearchModel) -> Table:
    chain = Chain.of(model)
    visits = np.bincount(chain.phase, chain.visits)
    leaving = (chain.transition * (chain.phase[:, None] != chain.phase)).sum(axis=1)
    columns = {
        "share_of_actions": (visits / visits.sum()).round(3),
        "expected_wait_s": chain.phase_waits().round(1),
        "marks_per_action": (np.bincount(chain.phase, chain.visits * chain.is_mark) / visits).round(
            3
        ),
        "leaves_per_action": (np.bincount(chain.phase, chain.visits * leaving) / visits).round(3),
    }
    return Table("Phases", list(pl.DataFrame({"phase": model.phases, **columns}).to_dicts()))


def _sizes(tried: dict[Structure, HeldOut], chosen: Structure) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "states_per_action": structure.variants,
            "log_likelihood_per_action": round(float(result.log_likelihood), 4),
            "phase_evidence": round(result.phase_evidence, 1),
            "supports_phases": result.phase_evidence >= CLEAR_EVIDENCE,
            "chosen": structure is chosen,
        }
        for structure, result in tried.items()
    ]
    return Table("Model sizes, on held-out users", rows)


def _phase_notes(
    model: SearchModel, settings: TrainingSettings, held_out: HeldOut | None
) -> list[str]:
    if held_out is None:
        return [
            f"Fewer than {FOLDS} sessions have a mark, so none could be held out: nothing supports "
            "more than one phase, and estimates do not adapt to the searcher's pace."
        ]
    notes = []
    if len(model.phases) > 1 and held_out.phase_evidence < CLEAR_EVIDENCE:
        notes.append(
            "Held-out users do not support more than one phase: their waits for a mark do not "
            f"clearly follow it ({held_out.phase_evidence:.1f} standard errors, where "
            f"{CLEAR_EVIDENCE:g} are needed). Use the times, but do not act on `phase`."
        )
    first = model.state_phases[0]
    if not settings.returns and first != model.phases[0]:
        notes.append(f"Sessions begin in {first}: in this log the wait grows as a session goes on.")
    return notes
