"""A partition of the state topic: one record for each open key, and one checkpoint."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError

from stream_hmm.errors import InputError, explain
from stream_hmm.runtime.kafka.reader import Record
from stream_hmm.runtime.kafka.topics import Topic
from stream_hmm.runtime.kafka.transactions import Parcel, pack
from stream_hmm.stream.snapshot import Snapshots

CHECKPOINT_KEY = b"\xffcheckpoint"
"""No thread or session can have this key, as it is not UTF-8."""


class Owner(BaseModel):
    """What must stay the same for as long as a deployment keeps its state."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    deployment: str
    monitor: str
    input_topic: str
    partitions: int

    def check(self, saved: Self, state_topic: str) -> None:
        if saved.model_copy(update={"partitions": self.partitions}) != self:
            raise InputError(
                f"{state_topic} holds the state of deployment {saved.deployment!r}, which runs "
                f"{saved.monitor} on {saved.input_topic}; give this deployment another `name`"
            )
        if saved.partitions != self.partitions:
            raise repartitioned(self.input_topic, saved.partitions, self.partitions)


def repartitioned(topic: str, before: int, now: int) -> InputError:
    return InputError(
        f"{topic} has {now} partitions, but this deployment's state is for {before}, so keys "
        "have moved away from their state; start a deployment under a new `name`, with "
        "--from set to the time of the change"
    )


class Checkpoint(BaseModel):
    """How far the state has come through the input. It is part of every transaction."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, ser_json_bytes="base64", val_json_bytes="base64"
    )

    format_version: Literal[1] = 1
    owner: Owner
    next_offset: NonNegativeInt
    last_record: tuple[int, int] | None
    """The offset and timestamp of the last input, by which a replaced topic is known."""
    clock: bytes


def pack_state(
    topic: Topic, partition: int, snapshots: Snapshots, keys: list[str], checkpoint: Checkpoint
) -> Parcel:
    """A closed key gets a tombstone, so that compaction removes it."""
    names = [*map(str.encode, keys), CHECKPOINT_KEY]
    values = [*snapshots.save_keys(keys), checkpoint.model_dump_json().encode()]
    return pack(topic, partition, names, values)


class SavedState:
    """Gathers the latest record of each key, as the partition is read from its start."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._latest: dict[bytes | None, bytes] = {}

    def take(self, records: Iterable[Record]) -> None:
        latest = self._latest
        for record in records:
            if (value := record.value) is not None:
                latest[record.key] = value
            else:
                latest.pop(record.key, None)

    def restore(self, snapshots: Snapshots, owner: Owner) -> Checkpoint | None:
        """Fill a new monitor. There is no checkpoint if nothing has been committed."""
        latest, self._latest = self._latest, {}
        if not latest:
            return None
        if CHECKPOINT_KEY not in latest or None in latest:
            raise self._foreign()
        checkpoint = self._parse(latest.pop(CHECKPOINT_KEY))
        owner.check(checkpoint.owner, self._topic)
        keys = (key.decode() for key in latest if key is not None)
        try:
            snapshots.restore(checkpoint.clock, zip(keys, latest.values(), strict=True))
        except UnicodeDecodeError:
            raise self._foreign() from None
        except InputError as error:
            raise InputError(f"{self._topic}: {error}") from error
        return checkpoint

    def _parse(self, saved: bytes) -> Checkpoint:
        try:
            return Checkpoint.model_validate_json(saved)
        except ValidationError as error:
            if any(fault["loc"] == ("format_version",) for fault in error.errors()):
                cause = "is from a later release: upgrade stream-hmm"
            else:
                cause = f"is damaged: {explain(error)}"
            raise InputError(f"the checkpoint in {self._topic} {cause}") from error

    def _foreign(self) -> InputError:
        return InputError(
            f"{self._topic} holds records that stream-hmm did not write; "
            "give this deployment another `name`"
        )
