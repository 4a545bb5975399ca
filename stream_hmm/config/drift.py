"""The `[drift]` table."""

from pydantic import Field

from stream_hmm.stream.settings import Section


class DriftSettings(Section):
    delta: float = Field(0.002, gt=0, lt=1)
    """ADWIN's significance level. Lower is slower to speak, and wrong less often."""
    min_shift: float = Field(0.1, ge=0)
    """A smaller change in the mean surprise, in nats an event, is not worth an alert."""
    flag_rate_factor: float = Field(2.5, gt=1)
    """Odds of a flag this many times above or below the threshold's own raise an alert."""
    horizon_s: float = Field(600, ge=1, le=365 * 86_400)
    """How long each new key is watched. No change in surprise is reported sooner than this."""
