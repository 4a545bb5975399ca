"""The settings that every monitor has."""

from abc import abstractmethod
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from stream_hmm.stream.schema import Schema

Emit = Literal["alerts", "all"]
_CENTURY_S = 100 * 365 * 86_400


class Section(BaseModel):
    """One table of a TOML file. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class MonitorSettings(Section):
    idle_timeout_s: float = Field(1800, gt=0, le=_CENTURY_S)
    """A key that is silent for longer than this is closed."""
    max_live_keys: int = Field(5_000_000, gt=0)
    """Past this, a new key evicts the one that has been idle for longest."""
    emit: Emit | None = None
    """`alerts` leaves out the output that follows every event. Each monitor has its default."""

    @abstractmethod
    def event_schema(self) -> Schema:
        """The fields that an event has under these settings."""
