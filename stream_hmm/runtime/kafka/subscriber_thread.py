"""Runs a subscriber on an event loop of its own.

A loop body that blocks then stops neither heartbeats nor commits. And closing needs nothing of the
caller's event loop, which is often shutting down by the time that a broken-off loop is cleaned up.
"""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from typing import Any

from stream_hmm.runtime.kafka.subscriber import Subscriber


class SubscriberThread:
    def __init__(self, connection: AbstractAsyncContextManager[Subscriber]) -> None:
        self._opened: Future[None] = Future()
        self._request: Future[list[Any]] | None = None
        self._in_hand: list[Any] = []
        self._finished = -1
        self._loop = asyncio.new_event_loop()
        self._holding = self._loop.create_task(self._hold(connection))
        self._thread = threading.Thread(target=self._run, name="subscriber", daemon=True)
        self._thread.start()

    async def opened(self) -> None:
        await asyncio.shield(asyncio.wrap_future(self._opened))

    async def unfinished(self) -> list[Any]:
        """What an earlier loop broke off, or else the next records. Empty at the end."""
        self._in_hand = [record for record in self._in_hand if record.offset > self._finished]
        if not self._in_hand:
            await self.opened()
            # Shielded and kept, so that records which are on their way outlive a cancellation.
            self._request = self._request or asyncio.run_coroutine_threadsafe(
                self._next(), self._loop
            )
            self._in_hand = await asyncio.shield(asyncio.wrap_future(self._request))
            self._request, self._finished = None, -1
        return self._in_hand

    def finish(self, record: Any) -> None:
        self._finished = record.offset
        self._subscriber.finish(record)

    def close(self) -> None:
        """Commit what is finished and leave the group. It blocks, for a limited time."""
        self._loop.call_soon_threadsafe(self._holding.cancel)
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(asyncio.wait([self._holding]))

    async def _hold(self, connection: AbstractAsyncContextManager[Subscriber]) -> None:
        try:
            async with connection as self._subscriber:
                self._batches = self._subscriber.batches()
                self._opened.set_result(None)
                await asyncio.Future()
        except Exception as error:
            if self._opened.done():
                raise
            self._opened.set_exception(error)
            await asyncio.Future()
        finally:
            if self._request:
                self._request.cancel()

    async def _next(self) -> list[Any]:
        return await anext(self._batches, [])
