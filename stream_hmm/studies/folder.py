"""A study's folder: the report, the tables, and each model as a monitor that is ready to run."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from stream_hmm.errors import InputError
from stream_hmm.stored import write_atomically
from stream_hmm.stream.report import Cell, Table
from stream_hmm.studies.exhibits import Part, Study, file_names
from stream_hmm.studies.page import render

REPORT = "report.html"
_DERIVED = "events.jsonl"


def prepare_folder(out: Path, inputs: Iterable[Path | None]) -> None:
    """Make the folder before any work, unless writing there could destroy the user's files."""
    for source in filter(None, inputs):
        if source.resolve().is_relative_to(out.resolve()):
            raise InputError(
                f"{source} is inside {out}, which the study writes: choose another --out"
            )
    if out.is_dir() and any(out.iterdir()) and not (out / REPORT).is_file():
        raise InputError(f"{out} holds files that are not a study's: choose another --out")
    out.mkdir(parents=True, exist_ok=True)


def write_study(study: Study, out: Path) -> list[Path]:
    """Write everything, and return each model's monitor file."""
    # The report marks the folder as a study's, so that a run which is cut short can be repeated.
    write_atomically(out / REPORT, b"This study has not been written to its end.\n")
    names = file_names([part.name for part in study.parts])
    folders = [
        f"{name}/" if part.name else "" for name, part in zip(names, study.parts, strict=True)
    ]
    for part, folder in zip(study.parts, folders, strict=True):
        (out / folder).mkdir(parents=True, exist_ok=True)
        _write_part(part, study, out / folder)
    monitors = [f"{folder}monitor.toml" for folder in folders]
    closing = [
        f"Each refitted model is a monitor for replay, run and inspect: {', '.join(monitors)}."
    ]
    if study.derived is not None:
        write_atomically(out / _DERIVED, "".join(study.derived + "\n").encode())
        closing.append(
            f"The models read the derived log {_DERIVED}, not the logs that were given. "
            "To run them live, send events of that form."
        )
    write_atomically(out / REPORT, render(study, folders, closing).encode())
    return [out / monitor for monitor in monitors]


def _write_part(part: Part, study: Study, folder: Path) -> None:
    part.model.save(folder / "model.json")
    monitor = "\n".join(_toml_lines(study.monitor | {"model": "model.json"})) + "\n"
    write_atomically(folder / "monitor.toml", monitor.encode())
    for exhibit, name in zip(part.exhibits, part.file_names(), strict=True):
        if exhibit.table.rows:
            # The byte order mark tells a spreadsheet that this is UTF-8.
            write_atomically(folder / f"{name}.csv", as_csv(exhibit.table).encode("utf-8-sig"))


def _toml_lines(table: dict[str, Any], place: tuple[str, ...] = ()) -> Iterator[str]:
    """Lists stay inline, since the order of the symbols is that in which their rules are tried."""
    inner = {key: value for key, value in table.items() if isinstance(value, dict)}
    yield from (f"{_key(key)} = {_inline(table[key])}" for key in table if key not in inner)
    for key, value in inner.items():
        yield f"\n[{'.'.join(map(_key, (*place, key)))}]"
        yield from _toml_lines(value, (*place, key))


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else _inline(name)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_key(k)} = {_inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return json.dumps(value, ensure_ascii=False)


def as_csv(table: Table) -> str:
    text = io.StringIO()
    lines = [list(table.rows[0]), *(row.values() for row in table.rows)]
    csv.writer(text).writerows(map(_inert, line) for line in lines)
    return text.getvalue()


def _inert(cell: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell
