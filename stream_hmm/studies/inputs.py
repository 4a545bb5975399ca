"""The fields that a study reads beyond its monitor's, and the merging of two logs."""

from typing import Any

import polars as pl
from pydantic import ValidationError

from stream_hmm.config.document import Config
from stream_hmm.config.study import StudySettings
from stream_hmm.custom.events import FIXED_FIELDS, Group
from stream_hmm.custom.settings import CustomSettings
from stream_hmm.errors import InputError, explain
from stream_hmm.search.events import ACTIONS
from stream_hmm.stream.schema import Number


class _WithStudyFields(CustomSettings):
    study: StudySettings

    def added_fields(self) -> dict[str, Any]:
        study = self.study
        groups = [study.team, study.separate_by, *study.compare, study.save and study.item]
        fields = dict.fromkeys(filter(None, groups), Group) | dict.fromkeys(study.outcomes, Number)
        return fields | super().added_fields()


def custom_settings(config: Config) -> CustomSettings:
    """The `[custom]` table, which under a search monitor starts from its actions."""
    if config.monitor == "custom" and config.custom:
        return config.custom
    search = config.search
    if search.mark_after_dwell_s:
        raise InputError("a study reads actions as they are logged: leave out mark_after_dwell_s")
    durations = search.training.durations
    implied = {
        "symbols": dict.fromkeys(ACTIONS, ())
        | search.model_dump(exclude_unset=True).get("actions", {}),
        "duration": None if durations == "none" else durations,
        "idle_timeout_s": search.idle_timeout_s,
    }
    given = config.custom.model_dump(exclude_unset=True) if config.custom else {}
    return CustomSettings.model_validate(implied | given)


def reading_config(config: Config) -> Config:
    """`config`, with an event that also has the fields which `[study]` names."""
    if config.monitor == "rumours":
        return config
    try:
        settings = _WithStudyFields(**dict(custom_settings(config)), study=config.study)
    except ValidationError as error:
        raise InputError(f"study: {explain(error)}") from error
    kinds = {field.name: field.kind for field in settings.event_schema().fields}
    for name in config.study.outcomes:
        if name in FIXED_FIELDS or kinds[name] not in ("number", "amount"):
            raise InputError(f"study.outcomes: {name} has another meaning, so name another field")
    for name in filter(None, [config.study.separate_by, *config.study.compare]):
        if kinds[name] not in ("text", "id"):
            raise InputError(f"study: {name} is read as a number or time, so it names no groups")
    return config.model_copy(update={"monitor": "custom", "custom": settings})


def merged(events: pl.DataFrame, system_log: pl.DataFrame, offset_s: float) -> pl.DataFrame:
    """Both logs in order of time. At the same moment, the system's event comes first."""
    if not set(system_log["session_id"]) & set(events["session_id"]):
        raise InputError("the two logs have no session_id in common")
    shifted = system_log.with_columns(pl.col("timestamp") + round(offset_s * 1e6))
    return pl.concat([shifted, events], how="diagonal").sort("timestamp", maintain_order=True)
