"""The TOML table `[search]`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, StringConstraints, model_validator

from stream_hmm.search.events import SEARCH_SCHEMA, schema_with
from stream_hmm.stream.events import fold
from stream_hmm.stream.schema import Flag, Number, Schema, Text
from stream_hmm.stream.settings import MonitorSettings, Section

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Names = Annotated[
    tuple[Name, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
]


class Range(Section):
    at_least: float | None = None
    below: float | None = None


Condition = StrictBool | float | Range | Names


class Rule(Section):
    """Derives an action from an event's fields."""

    action: Name
    when: dict[Name, Condition] = Field(min_length=1)
    """By field: a name or list of names, true or false, a number, or `{at_least, below}`."""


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
    actions: dict[Name, Names] = Field(default_factory=dict)
    """The log's own names for each action. Any key beside the built-in four adds an action."""
    rules: tuple[Rule, ...] = ()
    """Tried in order, ahead of `actions`. The first that holds gives the event its action."""
    mark_after_dwell_s: float | None = Field(None, gt=0)
    """An `abstract` that is read for this long leads to a mark at that moment."""
    struggling_factor: float = Field(2.0, ge=1)
    """A session struggles once it has waited for a mark this many times its `eta_high_s`."""
    training: TrainingSettings = TrainingSettings()

    def event_schema(self) -> Schema:
        return schema_with(self._rule_fields())

    @model_validator(mode="after")
    def _check_mapping(self) -> Self:
        owners: dict[str, str] = {}
        for action, names in self.actions.items():
            for name in names:
                if owners.setdefault(fold(name), fold(action)) != fold(action):
                    raise ValueError(f"{name!r} is under both {owners[fold(name)]} and {action}")
        self._rule_fields()
        return self

    def _rule_fields(self) -> dict[str, Any]:
        """The type of each field that only the rules read."""
        built_in = {f.name: Number if f.kind == "amount" else Text for f in SEARCH_SCHEMA.fields}
        fields = dict(built_in)
        for rule in self.rules:
            for name, condition in rule.when.items():
                if name == SEARCH_SCHEMA.time or ("." in name and name.split(".")[0] in built_in):
                    raise ValueError(f"a rule cannot test {name}")
                kind = _field_type(condition)
                if fields.setdefault(name, kind) != kind:
                    raise ValueError(f"a rule tests {name} against the wrong kind of value")
        return {name: kind for name, kind in fields.items() if name not in built_in}


def _field_type(condition: Condition) -> Any:
    if isinstance(condition, bool):
        return Flag
    return Text if isinstance(condition, tuple) else Number
