"""What a study hands back, free of any way of showing it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from stream_hmm.stored import ModelFile
from stream_hmm.stream.report import Report, Table


@dataclass(frozen=True)
class Exhibit:
    """One section of a report, and one CSV file."""

    name: str
    table: Table
    method: str = ""
    """How to read the table."""
    findings: tuple[str, ...] = ()
    svg: str | None = None


@dataclass(frozen=True)
class Part:
    """One fitted model and its analyses. The name says which value of `separate_by`, if any."""

    name: str
    model: ModelFile
    exhibits: list[Exhibit]
    notes: list[str]

    @property
    def findings(self) -> list[str]:
        return [finding for exhibit in self.exhibits for finding in exhibit.findings]

    @property
    def tables(self) -> dict[str, Table]:
        return {exhibit.name: exhibit.table for exhibit in self.exhibits}

    def file_names(self) -> list[str]:
        return file_names([exhibit.name for exhibit in self.exhibits])


@dataclass(frozen=True)
class Study:
    title: str
    notes: list[str]
    parts: list[Part]
    monitor: dict[str, Any]
    """The TOML document under which each part's model runs."""
    derived: pl.Series | None
    """The JSON lines that the models read, if a live monitor could not derive them itself."""

    def summary(self) -> Report:
        """The sweeps and the findings, for a terminal."""
        tables, notes = {}, list(self.notes)
        for part in self.parts:
            sizes, lead = part.tables["sizes"], part.name and f"{part.name}: "
            tables[part.name] = Table(lead + sizes.title, sizes.rows)
            notes += [lead + finding for finding in part.findings]
        return Report(tables, notes)


def file_names(names: Sequence[str]) -> list[str]:
    """Names that are safe and distinct on any file system.

    >>> file_names(["task T1", "../x", "X"])
    ['task-T1', 'x', 'X-3']
    """
    safe: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        stem = "-".join(re.findall(r"\w+", name))[:50] or "unnamed"
        while stem.casefold() in safe:
            stem += f"-{number}"
        safe[stem.casefold()] = stem
    return list(safe.values())
