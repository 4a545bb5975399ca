"""Reading every file of a recording."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

from stream_hmm.errors import InputError
from stream_hmm.formats.ahead import ahead
from stream_hmm.formats.cells import Cells
from stream_hmm.formats.contents import Part, read_file
from stream_hmm.formats.conventions import CONVENTIONS, Convention
from stream_hmm.formats.decoded import Decoded
from stream_hmm.formats.files import Input
from stream_hmm.formats.mapping import FieldMapping
from stream_hmm.formats.platforms.platform import Platform
from stream_hmm.formats.published import Published, is_published
from stream_hmm.formats.reader import Reader
from stream_hmm.formats.settings import FOLDER_FORMATS
from stream_hmm.stream.report import Progress

_DAYS = 32_874 * 10**6, 54_789 * 10**6  # The years 1990 to 2050, mistaken for seconds.


class Walk:
    def __init__(self, inputs: Sequence[Input], plain: FieldMapping, progress: Progress) -> None:
        self._plain = plain
        self._progress = progress
        self._readers: dict[object, Reader] = {}
        self._inputs = [(path, self._is_published(path)) for path in inputs]
        self._unsettled = [c for c in CONVENTIONS if getattr(plain.settings, c.setting) is None]
        self._day_numbers: bool | None = None
        self._total = sum(path.size for path in inputs)

    def decoded(self) -> Iterator[tuple[Reader, Decoded]]:
        published, done = Published(self._reader), 0
        for path, is_data_set in self._inputs:
            if is_data_set:
                results = (
                    (r, file.progress()) for file in path.files() for r in published.add(file)
                )
            else:
                results = ((self._events(part), at) for part, at in ahead(self._parts(path)))
            for result, at in results:
                yield result
                self._progress("Reading", done + at, self._total)
            done += path.size
        if self._day_numbers:
            raise InputError(
                f"{self._inputs[0][0].name}: the times look like a spreadsheet's day numbers: "
                'set input.epoch_unit to "spreadsheet", or to "s" if they are seconds'
            )
        yield from published.finish()
        self._progress("Reading", self._total, self._total)

    def _is_published(self, path: Input) -> bool:
        chosen = self._plain.settings.format
        return is_published(path.files()) if chosen == "auto" else chosen in FOLDER_FORMATS

    def _parts(self, path: Input) -> Generator[tuple[Part, int], None, None]:
        for file in path.files():
            for part in read_file(file, self._reader):
                yield part, file.progress()

    def _reader(self, platform: Platform) -> Reader:
        plain = self._plain
        key = platform.name, plain.settings.date_order, plain.settings.decimal_mark
        if key not in self._readers:
            self._readers[key] = Reader(replace(plain, platform=platform))
        return self._readers[key]

    def _events(self, part: Part) -> tuple[Reader, Decoded]:
        """Validate cells. If some could be read in two ways, all the input is asked which."""
        reader, cells, ledger = part
        reader = self._reader(reader.mapping.platform)
        decoded = reader.events(cells, ledger.copy())
        self._watch_for_day_numbers(cells, decoded)
        if not (cells.from_table or decoded.rejects):
            return reader, decoded
        for convention in self._unsettled:
            if convention.is_needed(reader.mapping, cells):
                self._settle(convention)
                return self._events(part)
        return reader, decoded

    def _watch_for_day_numbers(self, cells: Cells, decoded: Decoded) -> None:
        time, unit = self._plain.schema.time, self._plain.settings.epoch_unit
        if self._day_numbers is not False and time and not unit and len(decoded.events):
            self._day_numbers = cells.from_table and decoded.events[time].is_between(*_DAYS).all()

    def _settle(self, convention: Convention) -> None:
        self._unsettled.remove(convention)
        update = {convention.setting: convention.settle(self._all_cells())}
        self._plain = replace(self._plain, settings=self._plain.settings.model_copy(update=update))

    def _all_cells(self) -> Iterator[tuple[FieldMapping, Cells]]:
        for path, is_data_set in self._inputs:
            for (reader, cells, _), _ in () if is_data_set else self._parts(path):
                yield reader.mapping, cells
