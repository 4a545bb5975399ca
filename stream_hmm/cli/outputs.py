"""Outputs on standard output: a table on a terminal, JSON Lines otherwise."""

import json
import shutil
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import click

from stream_hmm.stream.outputs import Outputs
from stream_hmm.text import printable

Row = Mapping[str, Any]
_ENVELOPE = {"type", "id", "time", "n", "model"}
_COLOURS = {
    "rumour.flag": "red",
    "rumour.cleared": "green",
    "rumour.veracity": "magenta",
    "search.phase_change": "cyan",
    "search.struggling": "yellow",
    "model.drift": "yellow",
}
_HEADER = f"{'time (UTC)':19}  {'output':19}  {'key':18} {'n':>4}  details"


class OutputPrinter:
    def __init__(self, *, table: bool | None = None) -> None:
        self.table = sys.stdout.isatty() if table is None else table
        self._started = False

    def __call__(self, outputs: Outputs[Any]) -> None:
        if self.table:
            self.show(outputs)
        else:
            outputs.write(sys.stdout.buffer)
            sys.stdout.buffer.flush()

    def show(self, rows: Iterable[Row]) -> None:
        """Print outputs that are already dictionaries."""
        width = max(shutil.get_terminal_size((140, 0)).columns, 100)
        lines = [_table_line(row, width) if self.table else json.dumps(row) for row in rows]
        if lines and self.table and not self._started:
            lines.insert(0, click.style(_HEADER, bold=True))
            self._started = True
        if lines:
            click.echo("\n".join(lines))


def _table_line(row: Row, width: int) -> str:
    key_field = next((name for name in row if name not in _ENVELOPE), "")
    key = "" if row["type"] == "model.drift" else str(row[key_field])
    time = row["time"][:19].replace("T", " ")
    line = printable(f"{time}  {row['type']:19}  {key:18} {row['n']:4}  {_details(row, key_field)}")
    line = line if len(line) <= width else line[: width - 1] + "…"
    return click.style(line, fg=_COLOURS.get(row["type"]), dim=row["type"].endswith(".closed"))


def _details(row: Row, key_field: str) -> str:
    match row["type"]:
        case "rumour.flag":
            return f"rumour {row['p_rumour']:4.0%}  {row['posts'][0]['text'] or ''}"
        case "rumour.score":
            return f"rumour {row['p_rumour']:4.0%}  {row['stance']}: {row['text'] or ''}"
        case "search.estimate":
            phase = f"{row['phase']} {row['p_phase'][row['phase']]:4.0%}"
            interval = f"{row['eta_low_s']:.0f} to {row['eta_high_s']:.0f}"
            return f"{phase:>14}  next mark in {row['eta_s']:.0f} s ({interval})"
        case "model.drift":
            return str(row["message"])
    hidden = {key_field, "log_likelihood", *_ENVELOPE, *([] if row.get("evicted") else ["evicted"])}
    plain = {n: v for n, v in row.items() if n not in hidden and isinstance(v, str | int | float)}
    return "  ".join(f"{n} {round(v, 2) if isinstance(v, float) else v}" for n, v in plain.items())
