"""Numbers and flags as people write them."""

import re

import polars as pl

from stream_hmm.formats.settings import InputSettings

_TRUE = ("true", "t", "yes", "y", "on", "1", "1.0", "rumour", "rumor")
_FALSE = ("false", "f", "no", "n", "off", "0", "0.0", "non-rumour", "non-rumor", "nonrumour")
_FLAGS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)

_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_SPACES = r"[\s'\u2019]"


def _spelled_with(mark: str) -> str:
    group = "," if mark == "." else "."
    return rf"^[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?$"


def read_flags(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Boolean:
        return cells
    text = cells.cast(pl.String)
    true = text == "true"
    if (true | (text == "false")).all():
        return true
    folded = text.str.strip_chars().str.to_lowercase()
    return folded.replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)


def plain_numbers(cells: pl.Series) -> pl.Series:
    numbers = cells.cast(pl.Float64, strict=False)
    if cells.dtype == pl.String and numbers.null_count() > cells.null_count():
        return cells.str.strip_chars().cast(pl.Float64, strict=False)
    return numbers


def read_numbers(cells: pl.Series, settings: InputSettings) -> pl.Series:
    """Null where a cell is no number, or could be either of two. By default, 1.234 is near 1."""
    plain = plain_numbers(cells)
    mark = settings.decimal_mark
    if mark != "," and plain.null_count() == cells.null_count():
        return plain
    text = pl.first().str.strip_chars()
    text = text.str.replace_all(rf"(\d){_SPACES}(\d{{3}})", "$1$2")
    text = text.str.replace_all(rf"(\d){_SPACES}(\d{{3}})", "$1$2")  # Matches cannot overlap.
    point, comma = _read_with(text, "."), _read_with(text, ",")
    doubtful = text.str.contains(_EITHER) & text.str.contains(",", literal=True)
    numbers = {
        ".": point,
        ",": comma.fill_null(point),
        None: pl.when(~doubtful).then(point.fill_null(comma)),
    }[mark]
    return cells.to_frame().select(numbers).to_series()


def _read_with(text: pl.Expr, mark: str) -> pl.Expr:
    digits = text.str.replace_all("," if mark == "." else ".", "", literal=True)
    number = digits.str.replace(mark, ".", literal=True).cast(pl.Float64, strict=False)
    return pl.when(text.str.contains(_spelled_with(mark))).then(number)


def number_fault(cell: object) -> str | None:
    """Why `read_numbers` left this cell null, if it is a number after all."""
    if not re.match(_EITHER, str(cell).strip()):
        return None
    return f'{cell!r} is ambiguous: set input.decimal_mark to "," or "."'


def decimal_marks(cells: pl.Series) -> dict[str, pl.Series]:
    """For each decimal mark, the cells that are numbers under it."""
    return {mark: cells.str.strip_chars().str.contains(_spelled_with(mark)) for mark in ",."}
