"""The order of day and month, and the decimal mark, as the whole of a recording shows them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from stream_hmm.errors import InputError
from stream_hmm.formats import numbers, times
from stream_hmm.formats.cells import Cells
from stream_hmm.formats.mapping import FieldMapping


@dataclass(frozen=True)
class Convention:
    setting: str
    kinds: tuple[str, ...]
    telltale: str
    """Matches the cells that need the setting."""
    readings: Callable[[pl.Series], dict[str, pl.Series]]
    """For each value of the setting, the cells that can be read under it."""

    def columns(self, mapping: FieldMapping, cells: Cells) -> Iterator[tuple[str, pl.Series]]:
        for field in mapping.fields:
            spelled = field.kind in self.kinds and (cells.from_table or field.kind == "time")
            column = cells.columns.get(field.name)
            if spelled and column is not None and column.dtype == pl.String:
                yield field.name, column

    def is_needed(self, mapping: FieldMapping, cells: Cells) -> bool:
        if self.setting == "date_order" and mapping.settings.time_format:
            return False
        columns = (column for _, column in self.columns(mapping, cells))
        return any(column.str.contains(self.telltale).any() for column in columns)

    def settle(self, parts: Iterable[tuple[FieldMapping, Cells]]) -> str | None:
        """The one value that the cells allow, if any. A stray doubtful cell is left to its fate."""
        shown: set[str] = set()
        doubt, balance = None, 0  # Positive where most cells of such columns are telltales.
        for mapping, cells in parts:
            for name, column in self.columns(mapping, cells):
                (one, fits_one), (other, fits_other) = self.readings(column).items()
                shown |= {one} if (fits_one & ~fits_other).any() else set()
                shown |= {other} if (fits_other & ~fits_one).any() else set()
                telling = column.str.contains(self.telltale)
                if telling.any():
                    balance += 2 * int(telling.sum()) - telling.count()
                either = fits_one & fits_other & telling
                if doubt is None and either.any():
                    row = either.arg_true()[0]
                    fix = f'set input.{self.setting} to "{one}" or "{other}"'
                    reason = f"{name}: {column[row][:40]!r} is ambiguous: {fix}"
                    doubt = cells.reject(int(cells.rows[row]), reason)
        if len(shown) == 1:
            return shown.pop()
        if doubt and balance > 0:
            raise InputError(str(doubt))
        return None


CONVENTIONS = (
    Convention("date_order", ("time",), times.SLASHED, times.date_orders),
    Convention("decimal_mark", ("number", "amount"), r",|\..*\.", numbers.decimal_marks),
)
