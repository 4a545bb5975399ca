"""The `[dashboard]` table."""

from pathlib import Path

from pydantic import Field, SecretStr

from stream_hmm.stream.settings import Section


class DashboardSettings(Section):
    host: str = Field("127.0.0.1", min_length=1)
    """The address to listen on. Any but loopback needs `token`."""
    port: int = Field(8765, ge=0, le=65_535)
    """0 takes any free port."""
    token: SecretStr | None = Field(None, min_length=16)
    """What a browser must present before it sees any data."""
    max_keys: int = Field(5000, gt=0)
    """The most threads or sessions of each kind that the page remembers."""
    verdicts: Path | None = None
    """The file that keeps moderators' verdicts. By default `<name>-verdicts.sqlite`."""
    verdict_topic: str | None = None
    """A Kafka topic from which to take verdicts too."""
    audit_share: float = Field(0.1, gt=0, le=1)
    """The share of unflagged threads that is drawn for audit."""
