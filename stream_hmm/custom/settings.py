"""The `[custom]` table: the alphabet, the numeric channels and the topology."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, ValidationInfo, field_validator, model_validator

from stream_hmm.custom.events import FIXED_FIELDS, schema_with
from stream_hmm.stream.events import fold
from stream_hmm.stream.rules import Name, Names, Rule, Ways, field_type
from stream_hmm.stream.schema import Amount, Number, Schema, Text
from stream_hmm.stream.settings import MonitorSettings, Section

MAX_SYMBOLS = 500
MAX_STATES = 64

Family = Literal["exponential", "gamma", "lognormal", "gaussian"]
Repeats = Literal["keep", "collapse"]


class StateSettings(Section):
    emits: Names | None = None
    """The only symbols that this state can emit."""
    next: Names | None = None
    """The only states that can follow this one."""


States = Annotated[
    Annotated[int, Tag("count")] | Annotated[dict[Name, StateSettings], Tag("named")],
    Discriminator(lambda states: "named" if isinstance(states, dict) else "count"),
]


class Reading(Section):
    """How events become observations. A model keeps these settings from its training."""

    min_duration_s: float = Field(0, ge=0)
    """An event that states a shorter `duration` is ignored."""
    repeats: Repeats = "keep"
    """`collapse` makes a run of one symbol one observation, which lasts for their sum."""
    start_at: Name | None = None
    """A session is scored from the first time that this symbol comes."""


class CustomSettings(MonitorSettings, Reading):
    symbols: dict[Name, Ways] = Field({}, max_length=MAX_SYMBOLS)
    """The alphabet: a list, or each symbol's actions and rules. Left out, it is learnt."""
    duration: Family | None = None
    """The density of an action's duration, for each state and symbol. Left out, time is unused."""
    numbers: dict[Name, Family] = Field(default_factory=dict)
    """Numeric fields, each with the density that it has in every state."""
    states: States = 3
    """How many states, to be named from their emissions; or their names; or a table for each."""
    topology: Literal["ergodic", "left-to-right", "semi-bakis"] = "ergodic"
    """Any state can follow any; or none is returned to; or no phase is returned to."""
    phases: int = Field(2, ge=1)
    """The phases among which `semi-bakis` shares out the states, in order."""
    equal_shares: bool = False
    """Whether classes are equally likely at first, not as likely as in the training data."""
    restarts: int = Field(32, ge=1, le=1_000_000)
    """Random starts of Baum-Welch. The one that fits the training data best is kept."""
    iterations: int = Field(200, ge=1, le=100_000)
    """The most iterations of one restart."""
    seed: int = Field(0, ge=0)
    """The same seed gives the same model."""

    @field_validator("symbols", "states", mode="before")
    @classmethod
    def _table_from_list(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, list | tuple):
            return value
        if not all(isinstance(name, str | int) for name in value) or len(set(value)) < len(value):
            raise ValueError("a list must hold names, each once")
        return {name: () if info.field_name == "symbols" else {} for name in value}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 1 <= self.n_states <= MAX_STATES:
            raise ValueError(f"states must number from 1 to {MAX_STATES}")
        if taken := sorted(self.numbers.keys() & FIXED_FIELDS.keys()):
            raise ValueError(f"numbers cannot hold {taken[0]}, which has a meaning of its own")
        self.symbol_by_action()
        for name in self.added_fields():
            if "." in name or name == "weight":  # `--labels` gives each session a weight.
                raise ValueError(f"give the field {name} another name, under [input.fields]")
        for name, state in self.named_states.items():
            if unknown := [other for other in state.next or () if other not in self.named_states]:
                raise ValueError(f"states.{name}.next names {unknown[0]!r}, which is not a state")
        return self

    @property
    def n_states(self) -> int:
        return self.states if isinstance(self.states, int) else len(self.states)

    @property
    def named_states(self) -> dict[str, StateSettings]:
        return {} if isinstance(self.states, int) else self.states

    def rules(self) -> list[tuple[str, Rule]]:
        """Each rule behind its symbol, in the order in which they are tried."""
        return [
            (s, way) for s, ways in self.symbols.items() for way in ways if isinstance(way, dict)
        ]

    def symbol_by_action(self) -> dict[str, str]:
        """The symbol of each action, as `fold` spells it. A symbol's own name is one of them."""
        table: dict[str, str] = {}
        for symbol, ways in self.symbols.items():
            for action in (symbol, *(way for way in ways if isinstance(way, str))):
                if (other := table.setdefault(fold(action), symbol)) != symbol:
                    raise ValueError(
                        f"{action!r} stands for both {other!r} and {symbol!r} (case is ignored)"
                    )
        return table

    def added_fields(self) -> dict[str, Any]:
        """The type of each field that the numeric channels and the rules read."""
        fields: dict[str, Any] = {
            n: Number if family == "gaussian" else Amount for n, family in self.numbers.items()
        }
        tested = dict.fromkeys([*fields, "duration"], field_type(0.0))
        tested |= dict.fromkeys(["session_id", "action", "user", "task"], Text)
        for symbol, rule in self.rules():
            for name, condition in rule.items():
                if name in ("timestamp", "label"):
                    raise ValueError(f"symbols.{symbol}: a rule cannot read {name}")
                if tested.setdefault(name, kind := field_type(condition)) != kind:
                    raise ValueError(f"symbols.{symbol}: {name} is tested as two kinds of value")
                fields.setdefault(name, kind)
        return fields

    def symbol_fields(self) -> tuple[str, ...]:
        """The fields from which an event's symbol can come."""
        return tuple(
            dict.fromkeys(["action", *(name for _, rule in self.rules() for name in rule)])
        )

    def event_schema(self) -> Schema:
        return schema_with(self.added_fields(), self.symbol_fields())
