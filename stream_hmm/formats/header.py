"""Finding a table's header, and with it the delimiter, below any title."""

import csv
from collections.abc import Iterable
from typing import TYPE_CHECKING

import msgspec

from stream_hmm.errors import InputError
from stream_hmm.formats.cells import Ledger
from stream_hmm.formats.diagnosis import misfit
from stream_hmm.formats.limits import MAX_TITLE_LINES
from stream_hmm.formats.mapping import FieldMapping

if TYPE_CHECKING:
    from _csv import Reader

_DELIMITERS = ",;\t|"


class Header(msgspec.Struct):
    line: str
    delimiter: str
    names: list[str]
    padded: bool = False
    """Whether spaces follow the delimiters, and so are no part of a cell."""

    def reader(self, lines: Iterable[str]) -> "Reader":
        return csv.reader(
            lines, delimiter=self.delimiter, skipinitialspace=self.padded, strict=True
        )

    def split(self, line: str) -> list[str] | None:
        """The cells of a row on one line, or None if its quotes make no sense."""
        try:
            return next(self.reader([line]))
        except csv.Error:
            # Many programs write TSV with no quoting at all.
            return line.split("\t") if self.delimiter == "\t" else None


def readings(line: bytes) -> list[Header]:
    """The line as a header under each delimiter, the widest first."""
    text = line.decode("utf-8-sig", errors="replace").rstrip("\r")
    headers = [Header(text, delimiter, [], f"{delimiter} " in text) for delimiter in _DELIMITERS]
    for header in headers:
        header.names = header.split(text) or text.split(header.delimiter)
    return sorted(headers, key=lambda header: -len(header.names))


class HeaderSearch(msgspec.Struct):
    """The header is the first line that names every column needed."""

    lines: int = 0
    likeliest: list[str] = []

    def offer(
        self, line: bytes, source: str, mapping: FieldMapping, ledger: Ledger
    ) -> Header | None:
        for header in readings(line):
            if fits(header.names, source, mapping):
                return header
            names = [name.strip() for name in header.names if name.strip()]
            if len(names) > len(self.likeliest) + bool(self.likeliest):
                self.likeliest = names
        self.lines += 1
        if self.lines > MAX_TITLE_LINES:
            raise self.failure(source, mapping)
        ledger.ignore("line above the header")
        return None

    def failure(self, source: str, mapping: FieldMapping) -> InputError:
        found = mapping.match(self.likeliest)
        return InputError(f"{source}: {misfit(mapping, found, [self.likeliest])}")


def fits(names: list[str], source: str, mapping: FieldMapping) -> bool:
    """Whether these columns meet every need. If so, a mapped column that is absent is an error."""
    try:
        found = mapping.match(names)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    if mapping.missing(found):
        return False
    for field in mapping.fields:
        if field.name in mapping.settings.fields and field.name not in found and not field.label:
            raise InputError(f"{source}: {misfit(mapping, found, [names], [(field.name,)])}")
    return True
