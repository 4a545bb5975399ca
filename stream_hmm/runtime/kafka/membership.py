"""Membership of the consumer group, which says whose each partition is.

The group's consumer reads nothing. Partitions have their own readers, so one that stays with this
worker keeps its state, and keeps working, through a rebalance.
"""

import asyncio
import time
from collections.abc import Callable, Iterable
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, errors
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from stream_hmm.errors import InputError
from stream_hmm.runtime.health import Health
from stream_hmm.runtime.kafka.connection import (
    PATIENCE_S,
    TRANSIENT,
    admin_client,
    client_options,
    raise_if_forbidden,
    started,
)
from stream_hmm.runtime.kafka.deployment import Deployment
from stream_hmm.runtime.kafka.retrying import persist, race

_CHECK_EVERY_S = 3


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self, deployment: Deployment, health: Health, assign: Callable[[set[int]], None]
    ) -> None:
        self._deployment, self._health, self._assign = deployment, health, assign
        self._consumer: Any = None
        self.settled = asyncio.Event()
        """Set while the last assignment is known to hold."""

    async def keep(self) -> None:
        """Stay in the group until cancelled, with new clients after a long outage."""
        await persist(self._belong, "the consumer group")

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        self.settled.clear()

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        self._consumer.pause(*assigned)
        self._assign({place.partition for place in assigned})
        self.settled.set()

    async def _belong(self) -> None:
        settings = self._deployment.config.kafka
        session_ms = round(settings.session_timeout_s * 1000)
        self._consumer = AIOKafkaConsumer(
            group_id=self._deployment.names.group,
            enable_auto_commit=False,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 4, 1000),
            request_timeout_ms=session_ms + PATIENCE_S * 1000,
            partition_assignment_strategy=[StickyPartitionAssignor],
            **client_options(settings),
        )
        try:
            async with started(self._consumer), admin_client(settings) as admin:
                self._consumer.subscribe([self._deployment.input.name], listener=self)
                await race(self._poll(), self._watch_topics(admin))
        except errors.InvalidSessionTimeoutError as error:
            raise InputError("the brokers do not allow this kafka.session_timeout_s") from error
        finally:
            self.settled.clear()

    async def _poll(self) -> None:
        """Polling keeps the member alive, and is how the group's errors come to light."""
        rebalance_s = 2 * self._deployment.config.kafka.session_timeout_s + PATIENCE_S
        while True:
            async with asyncio.timeout(rebalance_s):
                await self._consumer.getmany(timeout_ms=1000)

    async def _watch_topics(self, admin: Any) -> None:
        answered = time.monotonic()
        while True:
            try:
                async with asyncio.timeout(PATIENCE_S):
                    await self._deployment.recheck(admin)
            except TRANSIENT as error:
                raise_if_forbidden(error)
                # aiokafka never looks up the bootstrap address again, and brokers may move.
                if time.monotonic() - answered > PATIENCE_S:
                    raise
            else:
                answered = time.monotonic()
                self._health.note_contact()
            await asyncio.sleep(_CHECK_EVERY_S)
