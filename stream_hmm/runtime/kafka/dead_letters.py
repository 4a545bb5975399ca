"""A dead letter keeps a record's key and value as they came. Its headers say why and where."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, cast

from stream_hmm.runtime.kafka.topics import Topic
from stream_hmm.runtime.kafka.transactions import Headers, Parcel, pack

_REASON_CHARACTERS = 500
_HEADER_ROOM = 3000  # For the longest reason and topic name.

Kind = Literal["input", "output"]


@dataclass(frozen=True)
class DeadLetter:
    """An input that could not be used, or an output that was too large to send.

    An output's position is that of the last input in its transaction.
    """

    kind: Kind
    key: bytes | None
    value: bytes | None
    reason: str
    topic: str
    partition: int
    offset: int
    truncated: bool = False
    """Whether the key or the value had to be cut to fit the dead-letter topic."""

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition} at offset {self.offset}: {self.reason}"

    def record(self, max_bytes: int) -> tuple[bytes | None, bytes | None, Headers]:
        """The key, value and headers, within a topic's limit."""
        room = max(0, max_bytes - _HEADER_ROOM)
        key = self.key and self.key[:room]
        value = self.value and self.value[: room - len(key or b"")]
        headers = {
            "kind": self.kind,
            "reason": self.reason[:_REASON_CHARACTERS],
            "topic": self.topic,
            "partition": str(self.partition),
            "offset": str(self.offset),
        }
        if (key, value) != (self.key, self.value):
            headers["truncated"] = "true"
        return key, value, [(name, text.encode(errors="replace")) for name, text in headers.items()]

    @classmethod
    def read(cls, record: Any) -> Self:
        """The dead letter in a consumed record."""
        headers = {name: text.decode() for name, text in record.headers}
        place = (headers["topic"], int(headers["partition"]), int(headers["offset"]))
        kind, truncated = cast(Kind, headers["kind"]), "truncated" in headers
        return cls(kind, record.key, record.value, headers["reason"], *place, truncated)


def pack_dead_letters(topic: Topic, partition: int, letters: Sequence[DeadLetter]) -> Parcel:
    """The letters about one input partition, which stay together and in order."""
    records = [letter.record(topic.max_record_bytes) for letter in letters]
    keys, values, headers = zip(*records, strict=True) if records else ((), (), ())
    return pack(topic, partition % topic.partitions, keys, values, headers)
