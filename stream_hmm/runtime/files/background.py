"""Hands outputs on from other threads, while the next batch is being filtered."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from stream_hmm.stream.outputs import Outputs

Sink = Callable[[Outputs[Any]], None]
_THREADS = 2  # Encoding takes about twice as long as filtering.


class Background(ThreadPoolExecutor):
    """With `encode`, batches are turned into JSON side by side. The sink gets them in order."""

    def __init__(self, sink: Sink, *, encode: bool) -> None:
        super().__init__(_THREADS)
        self._sink, self._encode = sink, encode
        self._pending: deque[Future[None]] = deque()

    def send(self, outputs: Outputs[Any]) -> None:
        self.drain(leave=_THREADS - 1)
        before = self._pending[-1] if self._pending else None
        self._pending.append(self.submit(self._deliver, outputs, before))

    def drain(self, leave: int = 0) -> None:
        while len(self._pending) > leave:
            self._pending.popleft().result()

    def _deliver(self, outputs: Outputs[Any], before: Future[None] | None) -> None:
        if self._encode:
            outputs.lines()
        if before:
            before.result()
        self._sink(outputs)
