"""A whole study: from a log and a config to models and their analyses."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from stream_hmm.config.document import Config
from stream_hmm.config.study import StudySettings
from stream_hmm.custom.sequences import Sequences, read_sequences
from stream_hmm.custom.training import usable
from stream_hmm.errors import InputError
from stream_hmm.formats.wire import encode
from stream_hmm.stream.report import Progress, no_progress
from stream_hmm.studies.analysis import Analysis
from stream_hmm.studies.exhibits import Part, Study
from stream_hmm.studies.inputs import custom_settings, merged, reading_config
from stream_hmm.studies.outcomes import search_outcomes
from stream_hmm.studies.simulation import SIMULATED
from stream_hmm.studies.teams import member_views
from stream_hmm.studies.threads import StanceLog

_MOST_PARTS = 20


def run_study(
    config: Config,
    events: pl.DataFrame,
    progress: Progress = no_progress,
    *,
    system_log: pl.DataFrame | None = None,
) -> Study:
    """The study that `config` describes, of events read under `reading_config(config)`."""
    if config.monitor == "rumours":
        if system_log is not None:
            raise InputError("a system log can be merged with sessions, but not with threads")
        return _study_threads(config, events, progress)
    study, settings = config.study, custom_settings(config)
    if system_log is not None:
        events = merged(events, system_log, study.system_offset_s)
    events = events.with_columns(team=events[study.team])
    if study.team_log:
        events = member_views(events, settings, study, study.team_log)
    derived = None
    if study.team_log or system_log is not None:
        derived = encode(events, reading_config(config).settings.event_schema())
    outcomes = list(study.outcomes)
    if study.save:
        measures = search_outcomes(events, settings, study, study.save)
        measures = measures.drop(outcomes, strict=False)  # The log's own have the last word.
        events = events.join(measures, "session_id", maintain_order="left")
        outcomes = [*measures.columns[1:], *outcomes]
    sequences, notes = usable(read_sequences(events, settings))
    parts = _parts(Analysis(events, settings, study, outcomes, progress), sequences)
    if study.separate_by and (apart := sequences.sessions[study.separate_by].null_count()):
        notes.append(f"Sessions left out for want of a {study.separate_by}: {apart:,}.")
    monitor = _monitor(config, "custom", settings.model_dump(mode="json", exclude_unset=True))
    if derived is not None:
        del monitor["input"]
    return Study(study.title, [*_provenance(events), *notes], parts, monitor, derived)


def _study_threads(config: Config, posts: pl.DataFrame, progress: Progress) -> Study:
    log = StanceLog(posts, config.rumours, config.study, progress)
    sequences, notes = usable(read_sequences(log.events, log.settings))
    parts = _parts(Analysis(log.events, log.settings, config.study, [], progress), sequences)
    parts = [replace(part, model=log.monitor_model(part.model, sequences)) for part in parts]
    table = config.rumours.model_dump(mode="json", exclude_unset=True, exclude={"encoder"})
    notes = [*_provenance(log.events), *log.notes, *notes]
    return Study(config.study.title, notes, parts, _monitor(config, "rumours", table), None)


def _parts(analysis: Analysis, sequences: Sequences) -> list[Part]:
    study = analysis.study
    _check_fields(study, sequences)
    if study.separate_by is None:
        return [analysis.of("", sequences)]
    values = sorted(sequences.sessions[study.separate_by].drop_nulls().unique())
    if len(values) > _MOST_PARTS:
        raise InputError(
            f"study.separate_by: {study.separate_by} has {len(values):,} values, "
            f"and the limit is {_MOST_PARTS}"
        )
    return [
        analysis.of(f"{study.separate_by} {value}", sequences.having(study.separate_by, value))
        for value in values
    ]


def _check_fields(study: StudySettings, sequences: Sequences) -> None:
    """A misspelt name should stop the study before the sweep, not empty a table after it."""
    for name in filter(None, [study.separate_by, *study.compare, *study.outcomes]):
        if name not in sequences.sessions or not sequences.sessions[name].count():
            raise InputError(f"study: no session has the field {name!r}")
    known = set(sequences.participants)
    if absent := [name for name in study.test_users if name not in known]:
        raise InputError(f"study.test_users: the log has no {absent[0]!r}")


def _provenance(events: pl.DataFrame) -> Iterator[str]:
    if events["session_id"].str.starts_with(SIMULATED).any():
        yield "This log is simulated. The findings are about the simulation, not about people."


def _monitor(config: Config, kind: str, table: dict[str, Any]) -> dict[str, Any]:
    kept = config.input.model_dump(mode="json", exclude_defaults=True)
    return {"monitor": kind, "name": config.name, "input": kept, kind: table}
