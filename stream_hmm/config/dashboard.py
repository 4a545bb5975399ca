"""The `[dashboard]` table."""

import re
from pathlib import Path

from pydantic import Field, SecretStr, field_validator

from stream_hmm.config.kafka import TopicName, split_address
from stream_hmm.stream.settings import Section


class DashboardSettings(Section):
    host: str = Field("127.0.0.1", min_length=1)
    """The address to listen on. Any but loopback needs `token`."""
    port: int = Field(8765, ge=0, le=65_535)
    """0 takes any free port."""
    token: SecretStr | None = None
    """What a browser must present before it sees any data."""
    max_keys: int = Field(5000, gt=0)
    """The most threads or sessions of each kind that the page remembers."""
    workers: tuple[str, ...] = ()
    """Each worker's metrics address, as HOST:PORT. By default `kafka.metrics_address`."""
    verdicts: Path | None = None
    """The file that keeps moderators' verdicts. By default `<name>-verdicts.sqlite`."""
    verdict_topic: TopicName | None = None
    """A Kafka topic from which to take verdicts too."""
    audit_share: float = Field(0.1, gt=0, le=1)
    """The share of unflagged threads that is drawn for audit."""

    @field_validator("token")
    @classmethod
    def _check_token(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None and not re.fullmatch(r"[!-~]{16,}", token.get_secret_value()):
            raise ValueError("use 16 or more ASCII letters, digits and signs, with no spaces")
        return token

    @field_validator("workers")
    @classmethod
    def _check_workers(cls, addresses: tuple[str, ...]) -> tuple[str, ...]:
        if any(split_address(address)[1] is None for address in addresses):
            raise ValueError("write an address as HOST:PORT")
        return tuple(dict.fromkeys(address.strip() for address in addresses))
