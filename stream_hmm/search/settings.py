"""The TOML table `[search]`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from stream_hmm.search.events import END, SEARCH_SCHEMA, schema_with
from stream_hmm.stream.events import fold
from stream_hmm.stream.rules import Name, Rule, field_type, listed
from stream_hmm.stream.schema import Number, Schema, Text
from stream_hmm.stream.settings import MonitorSettings, Section

MAX_ACTIONS = 32

Ways = Annotated[tuple[Name | Rule, ...], BeforeValidator(listed)]


class TrainingSettings(Section):
    """The TOML table `[search.training]`."""

    phases: tuple[Name, ...] = Field(("searching", "finding"), min_length=1, max_length=8)
    """Their names, from the longest expected time to a mark to the shortest."""
    states: Literal["per_action", "work_and_mark"] = "per_action"
    """What a phase is made of. `work_and_mark` has one state for all actions but the mark."""
    states_per_action: int | None = Field(None, ge=1, le=6)
    """Hidden states for each action in each phase. By default, held-out users decide."""
    durations: Literal["lognormal", "gaussian", "exponential", "none"] = "lognormal"
    """The density of an action's duration. With `none`, the model reads actions alone."""
    phase_changes: Literal["any", "after_mark"] = "any"
    """The actions after which the phase can change."""
    returns: bool = True
    """Whether a session can start in any phase and go back. If not, it passes them in order."""
    max_gap_s: float | None = Field(None, gt=0)
    """A longer action counts as lasting this long."""
    mark_duration_s: float | None = Field(None, gt=0)
    """If set, a mark's duration is not read, and is taken to be this."""
    adapt: bool = True
    """Whether estimates follow the searcher's own pace as the session runs."""
    min_marks: int = Field(0, ge=0)
    """Sessions with fewer marks are left out of training."""
    from_first_query: bool = False
    """Whether training leaves out what comes before a session's first query."""
    only_timed_sessions: bool = False
    """Whether training leaves out a session in which any action but a mark states no duration."""
    credit: str = ""
    """Whose data it is. The model file keeps this."""
    restarts: int = Field(4, ge=1, le=1000)
    seed: int = Field(0, ge=0)
    folds: int = Field(5, ge=2, le=100)
    """The groups of users that `evaluate` holds out in turn."""

    @model_validator(mode="after")
    def _check_phases(self) -> Self:
        if len(set(self.phases)) < len(self.phases):
            raise ValueError("phases must have different names")
        return self


class SearchSettings(MonitorSettings):
    actions: dict[Name, Ways] = Field(default_factory=dict, max_length=MAX_ACTIONS)
    """For each action, the log's own names for it, and rules on an event's fields, which are tried
    first and in order. A key other than the built-in four adds an action."""
    mark_after_dwell_s: float | None = Field(None, gt=0)
    """An `abstract` that is read for this long leads to a mark at that moment."""
    struggling_factor: float = Field(2.0, ge=1)
    """A session struggles once it has waited for a mark this many times its `eta_high_s`."""
    training: TrainingSettings = TrainingSettings()

    def event_schema(self) -> Schema:
        return schema_with(self._rule_fields())

    def rules(self) -> list[tuple[str, Rule]]:
        return [(action, way) for action, way in self._ways() if isinstance(way, dict)]

    def action_by_name(self) -> dict[str, str]:
        table: dict[str, str] = {}
        for action, way in self._ways():
            if isinstance(way, str) and table.setdefault(fold(way), action) != action:
                raise ValueError(f"actions: {way!r} is under both {table[fold(way)]} and {action}")
        return table

    @model_validator(mode="after")
    def _check_actions(self) -> Self:
        if END in map(fold, self.actions):
            raise ValueError(f"actions: the name {END} is taken")
        self.action_by_name()
        self._rule_fields()
        return self

    def _ways(self) -> list[tuple[str, str | Rule]]:
        return [(fold(action), way) for action, ways in self.actions.items() for way in ways]

    def _rule_fields(self) -> dict[str, Any]:
        """The type of each field that only the rules read."""
        built_in = {f.name: Number if f.kind == "amount" else Text for f in SEARCH_SCHEMA.fields}
        fields = dict(built_in)
        for action, rule in self.rules():
            for name, condition in rule.items():
                nested = any(name.startswith(f"{f}.") or f.startswith(f"{name}.") for f in fields)
                if nested or name == SEARCH_SCHEMA.time:
                    raise ValueError(f"actions.{action}: a rule cannot test {name}")
                if fields.setdefault(name, field_type(condition)) != field_type(condition):
                    raise ValueError(f"actions.{action}: {name} holds another kind of value")
        return {name: kind for name, kind in fields.items() if name not in built_in}
