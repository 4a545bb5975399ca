"""Work that outlasts failures of Kafka."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from stream_hmm.runtime.kafka.connection import TRANSIENT, cancel, describe, raise_if_forbidden

log = logging.getLogger(__name__)

_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 5.0
_RECOVERED_S = 10
_REMIND_S = 60


async def persist(attempt: Callable[[], Awaitable[None]], subject: str) -> None:
    """Start `attempt` afresh after each failure, for as long as it takes."""
    pause, logged = _SHORTEST_PAUSE_S, ("", 0.0)
    while True:
        began = time.monotonic()
        try:
            return await attempt()
        except TRANSIENT as error:
            raise_if_forbidden(error)
            cause = describe(error)
        if cause != logged[0] or time.monotonic() - logged[1] > _REMIND_S:
            log.warning(f"{subject} failed, and starts again: {cause}")
            logged = cause, time.monotonic()
        lasted = time.monotonic() - began > _RECOVERED_S
        pause = _SHORTEST_PAUSE_S if lasted else min(2 * pause, _LONGEST_PAUSE_S)
        await asyncio.sleep(pause)


async def race(*coroutines: Coroutine[Any, Any, Any]) -> Any:
    """The outcome of whichever ends first. The others are cancelled."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        await cancel(*tasks)
