"""The `[rumours]` table."""

from typing import Literal

from pydantic import Field

from stream_hmm.rumours.posts import POST_SCHEMA, Post
from stream_hmm.stream.schema import Schema
from stream_hmm.stream.settings import MonitorSettings

__all__ = ["Post", "RumourSettings"]


class RumourSettings(MonitorSettings):
    idle_timeout_s: float = Field(7 * 86_400, gt=0, le=100 * 365 * 86_400)
    """A thread that is silent for longer than this is closed."""
    min_posts: int = Field(5, ge=1)
    """No thread is flagged before it has this many posts."""
    threshold: Literal["balanced", "high_recall"] | float = "balanced"
    """One of the model's operating points, or the `p_rumour` at which to flag."""
    keep_text: bool = True
    """Whether outputs and saved state hold the start of each post's text."""
    use_given_stance: bool = False
    """Whether a post's own `stance` is used even where it has text."""

    def event_schema(self) -> Schema:
        return POST_SCHEMA
