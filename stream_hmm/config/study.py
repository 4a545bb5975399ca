"""The `[study]` table: what `stream-hmm study` does with a log."""

from typing import Literal, Self

from pydantic import Field, model_validator

from stream_hmm.custom.rules import Name
from stream_hmm.custom.settings import MAX_STATES
from stream_hmm.stream.settings import Section

Criterion = Literal["bic", "aic", "held-out"]


class StudySettings(Section):
    title: str = "Study"
    """The report's heading."""
    min_states: int = Field(2, ge=1, le=MAX_STATES)
    """The smallest model to try."""
    max_states: int = Field(8, ge=1, le=MAX_STATES)
    """The largest model to try."""
    criterion: Criterion = "bic"
    """What chooses the size. `held-out` leaves out each participant in turn."""
    folds: int | None = Field(None, ge=2)
    """Leave participants out in this many groups, which is quicker than one by one."""
    separate_by: Name | None = None
    """A field, such as the condition, each of whose values gets a model of its own."""
    compare: tuple[Name, ...] = ()
    """Fields, such as `task`, between whose values each transition is compared."""
    outcomes: tuple[Name, ...] = ()
    """Numeric fields, such as a rating, to relate to each transition."""
    teams: bool = False
    """Whether a session is a team's one log, from which each member's view is derived."""
    alpha: float = Field(0.05, gt=0, lt=1)
    """The accepted chance of any false finding in one table of tests."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_states > self.max_states:
            raise ValueError("min_states is above max_states")
        return self
