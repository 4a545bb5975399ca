"""The `[study]` table: what `stream-hmm study` does with a log."""

from typing import Literal, Self

from pydantic import Field, model_validator

from stream_hmm.custom.settings import MAX_STATES
from stream_hmm.formats.settings import InputSettings
from stream_hmm.stream.rules import Name, Names
from stream_hmm.stream.settings import Section

Criterion = Literal["bic", "aic", "held-out"]


class TeamLog(Section):
    """How `source`, which is `self` by default, is derived for the rules of `[custom.symbols]`."""

    messages: Names = ()
    """Symbols that each partner sees as well, with the source `partner`."""
    saved_items: Names = ()
    """Symbols whose source is `partner` if only a partner has saved their item."""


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
    test_users: tuple[Name, ...] = ()
    """Participants who have no part in the choice of size, and on whom the result is scored."""
    separate_by: Name | None = None
    """A field, such as the condition, each of whose values gets a model of its own."""
    compare: tuple[Name, ...] = ()
    """Fields, such as `task`, between whose values each transition is compared."""
    outcomes: tuple[Name, ...] = ()
    """Numeric fields, such as a rating, to relate to each transition."""
    team: Name = "team"
    """The field that names a team, whose members are held out and clustered together."""
    item: Name = "item"
    """The field that names the page which an event visits, saves or opens."""
    visit: Name | None = None
    """The symbol for visiting an item. With `save`, it gives the likelihood of discovery."""
    save: Name | None = None
    """The symbol for saving an item, which gives precision and recall."""
    team_log: TeamLog | None = None
    """Set where a session is a whole team's one log, to derive each member's view of it."""
    system_input: InputSettings = Field(default_factory=InputSettings)
    """How to read the log of `--system-log`, with the keys of `[input]`."""
    system_offset_s: float = Field(0, ge=-1e10, le=1e10)
    """Added to that log's times, to bring them onto the clock of the main log."""
    alpha: float = Field(0.05, gt=0, lt=1)
    """The accepted chance of any false finding in one table of tests."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_states > self.max_states:
            raise ValueError("min_states is above max_states")
        if self.team_log and self.team_log.saved_items and self.save is None:
            raise ValueError("team_log.saved_items needs `save`, the symbol for saving an item")
        return self
