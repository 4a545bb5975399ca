"""A deployment's committed outputs, as typed dictionaries."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, Literal, Self, TypeVar, Unpack, overload

import msgspec
from typing_extensions import TypedDict

from stream_hmm.config.document import Config
from stream_hmm.config.loading import load_config
from stream_hmm.errors import InputError
from stream_hmm.rumours.outputs import RumourOutput
from stream_hmm.runtime.drift_output import ModelDrift
from stream_hmm.runtime.kafka.subscriber import Subscriber, subscriber
from stream_hmm.runtime.kafka.subscriber_thread import SubscriberThread
from stream_hmm.runtime.output_types import AnyOutput, output_types
from stream_hmm.search.outputs import SearchOutput

log = logging.getLogger(__name__)

Output = TypeVar("Output", covariant=True)
_CHOICES = ("veracity", "phase", "label", "state")


class Options(TypedDict, total=False):
    bootstrap: str | None
    group: str | None
    """Resume where this consumer group left off, and share the work among its members."""
    from_beginning: bool
    """Start at the earliest output, not now. A group that has a place keeps it."""
    until_end: bool
    """Stop once the outputs that were there at the start have been read."""
    types: Collection[str] | None
    keys: Collection[str] | None
    """Threads or sessions."""
    min_probability: float | None


def probability(output: Mapping[str, Any]) -> float | None:
    """That of a rumour, or else of the verdict, phase, label or state that the output names.

    >>> probability({"phase": "late", "p_phase": {"early": 0.25, "late": 0.75}})
    0.75
    """
    stated = (output.get(f"p_{name}", {}).get(output.get(name)) for name in _CHOICES)
    return next((p for p in (output.get("p_rumour"), *stated) if p is not None), None)


@dataclass(frozen=True)
class Filter:
    """An output that lacks a key or a probability, as `model.drift` does, fails a test of it."""

    types: frozenset[str]
    keys: frozenset[bytes]
    min_probability: float | None

    def __call__(self, record: Any) -> Any:
        """The record's output, or None if it is not wanted."""
        if self.keys and record.key not in self.keys:
            return None
        try:
            output = msgspec.json.decode(record.value)
            if output["type"] not in self.types and self.types:
                return None
        except (ValueError, TypeError, KeyError, RecursionError):
            place = f"{record.topic}, partition {record.partition}, offset {record.offset}"
            log.warning(f"skipped {place}: it is not an output")
            return None
        if self.min_probability is None:
            return output
        chance = probability(output)
        return output if chance is not None and chance >= self.min_probability else None


class Subscription(Generic[Output]):
    """Iterate over it. An output is finished with once the loop asks for the next.

    `async with` around the loop fixes the start on entry, and closes at once on the way out.
    """

    def __init__(
        self,
        connect: Callable[[], AbstractAsyncContextManager[Subscriber]],
        wanted: Filter,
        key_field: str,
    ) -> None:
        self.key_field = key_field
        """`thread_id` or `session_id`."""
        self._connect, self._wanted = connect, wanted
        self._open: SubscriberThread | None = None

    async def __aenter__(self) -> Self:
        self._open = SubscriberThread(self._connect())
        try:
            await self._open.opened()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        feed, self._open = self._open, None
        if feed:
            await asyncio.to_thread(feed.close)

    async def __aiter__(self) -> AsyncIterator[Output]:
        with self._feed() as feed:
            while records := await feed.unfinished():
                for record in records:
                    if output := self._wanted(record):
                        yield output
                    feed.finish(record)

    async def batches(self) -> AsyncIterator[Sequence[Output]]:
        """The same outputs in lists, each of which is finished with as a whole."""
        with self._feed() as feed:
            while records := await feed.unfinished():
                if outputs := list(filter(None, map(self._wanted, records))):
                    yield outputs
                feed.finish(records[-1])

    def _feed(self) -> AbstractContextManager[SubscriberThread]:
        return nullcontext(self._open) if self._open else closing(SubscriberThread(self._connect()))


@overload
def subscribe(
    monitor: Literal["rumours"], **options: Unpack[Options]
) -> Subscription[RumourOutput | ModelDrift]: ...
@overload
def subscribe(
    monitor: Literal["search"], **options: Unpack[Options]
) -> Subscription[SearchOutput | ModelDrift]: ...
@overload
def subscribe(
    monitor: str | Path | Config, **options: Unpack[Options]
) -> Subscription[AnyOutput]: ...
def subscribe(
    monitor: str | Path | Config,
    *,
    bootstrap: str | None = None,
    group: str | None = None,
    from_beginning: bool = False,
    until_end: bool = False,
    types: Collection[str] | None = None,
    keys: Collection[str] | None = None,
    min_probability: float | None = None,
) -> Subscription[Any]:
    """The outputs of `rumours`, `search` or the deployment in a TOML file. See `Options`."""
    if not isinstance(monitor, Config):
        monitor = load_config(monitor, kafka={"bootstrap": bootstrap})
    elif bootstrap:
        raise InputError("give bootstrap to load_config, as kafka={'bootstrap': ...}")
    names = monitor.kafka.names(monitor.monitor, monitor.name)
    if group == names.group:
        raise InputError(f"{group} is the daemon's own group: choose another name")
    if min_probability is not None and not 0 <= min_probability <= 1:
        raise InputError("the least probability must be from 0 to 1")
    known = output_types(monitor.monitor)
    if unknown := _as_set(types) - known.keys():
        raise InputError(f"no output has the type {min(unknown)}; there are {', '.join(known)}")

    wanted = Filter(_as_set(types), frozenset(map(str.encode, _as_set(keys))), min_probability)
    where = {"from_beginning": from_beginning, "until_end": until_end}
    connect = partial(subscriber, monitor.kafka, names.output, group=group, **where)
    return Subscription(connect, wanted, monitor.settings.event_schema().key)


def _as_set(names: Collection[str] | None) -> frozenset[str]:
    return frozenset([names] if isinstance(names, str) else map(str, names or ()))
