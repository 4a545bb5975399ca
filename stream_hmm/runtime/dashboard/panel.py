"""One monitor's part of the page. Outputs go in as JSON, from a topic or a replay alike."""

import asyncio
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any, get_args, get_type_hints

import msgspec

from stream_hmm.config.document import Config
from stream_hmm.errors import InputError
from stream_hmm.runtime.dashboard.health import TICK_S, Health
from stream_hmm.runtime.dashboard.review import Review
from stream_hmm.runtime.dashboard.sessions import Sessions
from stream_hmm.runtime.drift_output import ModelDrift

_OUTPUTS_A_TURN = 1000


class _Typed(msgspec.Struct):
    type: str


class Panel:
    """Browsers read from it when they ask, and are never written to, so none can hold it up."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.health = Health()
        self.review = Review(config) if config.monitor == "rumours" else None
        self._board = Sessions(config) if config.monitor == "search" else self.review
        handlers = [self._drift, *(self._board.handlers() if self._board else ())]
        self._readers = dict(map(_reader, handlers))
        self._read_type = msgspec.json.Decoder(_Typed).decode
        self._unreadable = 0

    async def take(self, outputs: list[bytes] | list[str]) -> None:
        """Read outputs, and let browsers be served in between."""
        for start in range(0, len(outputs), _OUTPUTS_A_TURN):
            self._read(outputs[start : start + _OUTPUTS_A_TURN])
            await asyncio.sleep(0)

    async def keep_current(self) -> None:
        while self.review:
            try:
                await self.review.sync()
                self.health.problems.pop("verdicts", None)
            except InputError as error:
                self.health.problems["verdicts"] = str(error)
            await asyncio.sleep(TICK_S)

    def show(self, view: str, query: str, key: str) -> dict[str, Any]:
        board = self._board.show(view, query.strip().casefold(), key) if self._board else {}
        return {"health": self.health.show(), **board}

    def _read(self, outputs: Iterable[bytes | str]) -> None:
        for output in outputs:
            try:
                if reader := self._readers.get(self._read_type(output).type):
                    decode, handle = reader
                    handle(decode(output))
            except (ValueError, RecursionError) as error:
                self._unreadable += 1
                self.health.problems["outputs"] = (
                    f"{self._unreadable:,} outputs could not be read. The last: {error!s:.200}"
                )

    def _drift(self, drift: ModelDrift) -> None:
        self.health.drift.append(drift)


async def match_to_alerts(config: Config, alerts: Path) -> None:
    """Find the flags of saved verdicts in a file of outputs, as a running dashboard would."""
    panel = Panel(config)
    assert panel.review
    with alerts.open("rb") as file:
        # Few enough at a time that no flag is forgotten before it has been matched.
        while lines := list(islice(file, config.dashboard.max_keys)):
            await panel.take([line for line in lines if line.strip()])
            await panel.review.sync()
    if problem := panel.health.problems.get("outputs"):
        raise InputError(f"{alerts}: {problem}")


def _reader(handle: Callable[[Any], None]) -> tuple[str, tuple[Any, Callable[[Any], None]]]:
    """The output type that a handler's annotation names, with its decoder and the handler."""
    output_type = next(iter(get_type_hints(handle).values()))
    [name] = get_args(get_type_hints(output_type)["type"])
    return name, (msgspec.json.Decoder(output_type).decode, handle)
