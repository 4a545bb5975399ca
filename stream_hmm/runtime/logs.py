"""Structured logs: a message, and the fields that were passed as `extra`."""

import json
import logging
import sys
from collections.abc import Callable
from datetime import UTC, datetime

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message"}


class _Formatter(logging.Formatter):
    def __init__(self, deployment: str, for_terminal: Callable[[str], str] | None) -> None:
        super().__init__()
        self._deployment, self._for_terminal = deployment, for_terminal

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        level, message = record.levelname.lower(), record.getMessage()
        fields = {name: value for name, value in vars(record).items() if name not in _BUILT_IN}
        if self._for_terminal:
            details = "".join(f"  {name}={value}" for name, value in fields.items())
            return self._for_terminal(f"{time:%H:%M:%S} {level:7} {message}{details}")
        stamp = time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        head = {"time": stamp, "level": level, "deployment": self._deployment, "message": message}
        return json.dumps(head | fields, default=str)


def log_structured(deployment: str, printable: Callable[[str], str]) -> None:
    """Log to standard error: lines made `printable` on a terminal, JSON Lines otherwise."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(deployment, printable if sys.stderr.isatty() else None))
    logging.getLogger("stream_hmm").handlers = [handler]
