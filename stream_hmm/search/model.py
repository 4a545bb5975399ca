"""The search monitor's model file."""

from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from stream_hmm.hmm.densities import Exponential, Gamma, Gaussian, LogNormal
from stream_hmm.hmm.model import HMM, Channel, Names
from stream_hmm.hmm.types import Document, Vector
from stream_hmm.search.events import ACTIONS, END, MARK
from stream_hmm.search.state import OUTCOMES, SIGNALS
from stream_hmm.stored import ModelFile
from stream_hmm.stream.events import fold

CHANNEL = "action"
MODELS = Path(__file__).with_name("models")

Duration = Annotated[LogNormal | Gaussian | Exponential | Gamma, Field(discriminator="family")]
BySignal = Annotated[Vector, Field(min_length=len(SIGNALS), max_length=len(SIGNALS))]
_BY_OUTCOME = Field(min_length=len(OUTCOMES), max_length=len(OUTCOMES))


class Adaptation(Document):
    """Moves the HMM's estimates by what a session has shown of its searcher's pace.

    An outcome, as ln(1 + seconds) or as log-odds, is `trust` times the HMM's own plus `weights`
    times the signals, which are clipped to the range seen in training. The defaults move nothing.
    """

    usual_log_s: dict[str, float] = Field(default_factory=dict)
    """The mean of ln(1 + duration), by action."""
    usual_log_wait_s: float = 0.0
    """The mean of ln(1 + time from one mark to the next)."""
    lowest: BySignal = (0.0,) * len(SIGNALS)
    highest: BySignal = (0.0,) * len(SIGNALS)
    trust: dict[str, Annotated[Vector, _BY_OUTCOME]] = Field(default_factory=dict)
    weights: dict[str, Annotated[tuple[BySignal, ...], _BY_OUTCOME]] = Field(default_factory=dict)


class SearchModel(ModelFile):
    """An HMM whose one channel, `action`, has a space for each action, holding its duration.

    A state outside every phase emits the symbol `(end)` alone, and ends the session.
    """

    monitor: Literal["search"] = "search"
    format_version: Literal[1] = 1
    credit: str = ""
    phases: Names
    """From the longest expected time to a mark to the shortest."""
    state_phases: tuple[str | None, ...]
    hmm: HMM
    unread_durations: dict[str, dict[str, Duration]] = Field(default_factory=dict)
    """By phase and action, where the HMM has no density: how long such an action takes."""
    max_gap_s: PositiveFloat
    """A longer action counts as lasting this long."""
    adaptation: Adaptation = Adaptation()

    @classmethod
    @cache
    def bundled(cls, name: Literal["default", "thesis-four-state"] = "default") -> Self:
        """The model fitted to two lab studies, or the one that the thesis publishes."""
        return cls.load(MODELS / f"{name}.json")

    @property
    def channel(self) -> Channel:
        return self.hmm.channels[CHANNEL]

    @cached_property
    def actions(self) -> tuple[str, ...]:
        """The built-in actions, whether or not the HMM emits them, then the HMM's own."""
        return tuple(dict.fromkeys([*ACTIONS, *(s for s in self.channel.symbols if s != END)]))

    def replace(self, **fields: Any) -> Self:
        """A validated copy with some fields changed."""
        kept = {name: getattr(self, name) for name in type(self).model_fields}
        return self.model_validate(kept | fields)

    def duration(self, state: int, action: str) -> Duration | None:
        if action not in self.channel.densities:
            return self.unread_durations.get(self.state_phases[state] or "", {}).get(action)
        density = self.channel.densities[action][state]
        return density if isinstance(density, LogNormal | Gaussian | Exponential | Gamma) else None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if list(self.hmm.channels) != [CHANNEL] or MARK not in self.channel.symbols:
            raise ValueError(f"the HMM needs one channel, {CHANNEL!r}, with the symbol {MARK!r}")
        if len(self.state_phases) != self.hmm.n_states:
            raise ValueError("state_phases needs an entry for each state")
        if sorted(set(self.state_phases) - {None}, key=str) != sorted(self.phases):
            raise ValueError("phases must list each name in state_phases once")
        emitted = set()
        for state, row in enumerate(self.channel.weights):
            for action in (
                s for s, weight in zip(self.channel.symbols, row, strict=True) if weight
            ):
                self._check_emission(state, action)
                emitted.add((self.state_phases[state], action))
        for action in self.channel.symbols:
            for phase in self.phases:
                if action != END and (phase, action) not in emitted:
                    raise ValueError(f"no state of the phase {phase!r} emits {action!r}")
        return self

    def _check_emission(self, state: int, action: str) -> None:
        name = self.hmm.states[state]
        if action != fold(action):
            raise ValueError(f"the action {action!r} must be written {fold(action)!r}")
        if (action == END) != (self.state_phases[state] is None):
            raise ValueError(f"state {name!r}: only a state with no phase emits {END}, and no more")
        if action != END and self.duration(state, action) is None:
            raise ValueError(f"state {name!r} needs a density of one number for {action!r}")
