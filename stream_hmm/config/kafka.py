"""The `[kafka]` table, and the names that a deployment has on the broker."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, TypeAdapter, field_validator, model_validator

from stream_hmm.errors import InputError
from stream_hmm.stream.settings import Section

PREFIX = "stream-hmm"
_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")
_ADDRESS = re.compile(r"(?P<host>[\w.-]+|\[[0-9A-Fa-f:.]+\])(:(?P<port>[0-9]{1,5}))?")
_SHARED_TOPICS = {
    "rumours": ("posts", "rumour-alerts"),
    "search": ("search-events", "search-estimates"),
}
_METRICS_PORTS = {"rumours": 9464, "search": 9465, "custom": 9466}

Start = Literal["earliest", "latest"] | datetime


def split_address(address: str) -> tuple[str, int | None]:
    """
    >>> split_address("[::1]:9092"), split_address("kafka")
    (('::1', 9092), ('kafka', None))
    """
    match = _ADDRESS.fullmatch(address.strip())
    if not match or int(match["port"] or 0) > 65535:
        raise ValueError("write an address as HOST:PORT")
    return match["host"].strip("[]"), int(match["port"]) if match["port"] else None


def _check_topic(name: str) -> str:
    if not _TOPIC.fullmatch(name):
        raise InputError(f"the topic name {name!r} may hold only letters, digits, '.', '_' and '-'")
    return name


TopicName = Annotated[str, AfterValidator(_check_topic)]


@dataclass(frozen=True)
class Names:
    """One deployment's topics and consumer group."""

    input: str
    output: str
    state: str
    dead_letters: str
    group: str

    def transactional_id(self, role: int | str) -> str:
        """The id of the producer that serves one input partition, or has another named role."""
        return f"{self.group}/{role}"


class KafkaSettings(Section):
    bootstrap: str = "localhost:9092"
    """One or more brokers, as HOST:PORT with commas between."""
    input_topic: TopicName | None = None
    """By default `stream-hmm.posts`, `stream-hmm.search-events` or `stream-hmm.NAME.events`."""
    output_topic: TopicName | None = None
    """By default `stream-hmm.rumour-alerts`, `.search-estimates` or `.NAME.outputs`."""
    partitions: int = Field(4, gt=0)
    """For an input topic that has to be created. The other topics follow the input."""
    replication_factor: int | None = Field(None, gt=0)
    """For topics that have to be created. By default 3, or every broker if there are fewer."""
    start_from: Start = "earliest"
    """Where a new deployment starts: `earliest`, `latest` or the time of a Kafka record."""
    session_timeout_s: float = Field(10, ge=1, le=1800)
    """How long a silent worker keeps its partitions."""
    metrics_address: str | None = None
    """Where to serve metrics and health. By default on loopback, at a port for each monitor."""

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    ca_file: Path | None = None
    """The authority that signed the brokers' certificates, if the system does not trust it."""
    cert_file: Path | None = None
    """A client certificate, in PEM."""
    key_file: Path | None = None
    """Its unencrypted private key, unless `cert_file` holds that too."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    username: str | None = None
    password: SecretStr | None = None
    """Set it with the variable STREAM_HMM_KAFKA__PASSWORD, or use `password_file`."""
    password_file: Path | None = None

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    def names(self, monitor: str, deployment: str) -> Names:
        """
        >>> KafkaSettings().names("rumours", "trial").state
        'stream-hmm.trial.state'
        """
        own = _check_topic(f"{PREFIX}.{deployment}")
        events, outputs = _SHARED_TOPICS.get(
            monitor, (f"{deployment}.events", f"{deployment}.outputs")
        )
        topics = (
            self.input_topic or f"{PREFIX}.{events}",
            self.output_topic or f"{PREFIX}.{outputs}",
            f"{own}.state",
            f"{own}.dead-letters",
        )
        if len(set(topics)) < len(topics):
            raise InputError(f"a deployment needs four different topics, not {', '.join(topics)}")
        return Names(*topics, group=own)

    def metrics_address_of(self, monitor: str) -> str:
        return self.metrics_address or f"127.0.0.1:{_METRICS_PORTS[monitor]}"

    @field_validator("bootstrap")
    @classmethod
    def _check_brokers(cls, addresses: str) -> str:
        for address in addresses.split(","):
            split_address(address)
        return "".join(addresses.split())

    @field_validator("metrics_address")
    @classmethod
    def _check_port(cls, address: str | None) -> str | None:
        if address is not None and split_address(address)[1] is None:
            raise ValueError("write an address as HOST:PORT")
        return address

    @field_validator("start_from", mode="before")
    @classmethod
    def _read_start(cls, start: object) -> object:
        if start in ("earliest", "latest"):
            return start
        try:
            time = TypeAdapter(datetime).validate_python(start)
        except ValueError:
            raise ValueError("use earliest, latest or a time like 2026-05-01T09:00:00Z") from None
        return time if time.tzinfo else time.replace(tzinfo=UTC)

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        """Refuse what would be ignored, as a connection would be less safe than it was meant."""
        passwords = (self.password is not None) + (self.password_file is not None)
        if self.uses_sasl and not (self.username and passwords == 1):
            raise ValueError("SASL needs username, and one of password and password_file")
        if not self.uses_sasl and (self.username or passwords):
            raise ValueError("a username or password needs security_protocol = 'SASL_SSL'")
        if not self.uses_tls and (self.ca_file or self.cert_file):
            raise ValueError("a certificate needs security_protocol = 'SSL' or 'SASL_SSL'")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self
