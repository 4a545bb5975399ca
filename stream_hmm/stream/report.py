"""What training, evaluation and studies hand back, free of any way of showing it."""

from collections.abc import Callable
from dataclasses import dataclass, field

Cell = str | int | float | bool | None
Progress = Callable[[str, int, int], None]
"""Told the name of a long task, the steps done and the steps in all."""


def no_progress(task: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[dict[str, Cell]]


@dataclass(frozen=True)
class Report:
    """Tables under short names, which are their keys in JSON, and sentences for the reader."""

    tables: dict[str, Table] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, object]:
        return {name: table.rows for name, table in self.tables.items()} | {"notes": self.notes}
