"""Times as people and programs write them, into microseconds since 1970."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

import polars as pl

from stream_hmm.errors import InputError
from stream_hmm.formats.settings import InputSettings

_EARLIEST = -30_610_224_000_000_000  # The year 1000: an earlier one was written with two digits.
_LATEST = 253_402_300_799_999_999
_MICROSECONDS = {"s": 10**6, "ms": 10**3, "us": 1}
_LARGEST_SECONDS = 2e10  # Where pydantic, too, changes to milliseconds.
_SPREADSHEET_DAYS_TO_1970 = 25_569
_COMPACT = 19_700_101_000_000, 21_000_101_000_000  # A date and a time, without separators.
_ROUNDED = r"^\d(?:\.\d{0,8})?[eE]"  # What a spreadsheet leaves of a long number.

_CELL = pl.first()
_AFTER_WEEKDAY = _CELL.str.slice(4)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(?:\.((?:\d{3}){1,3}))?(Z|\+00:00|)")
_TWITTER = re.compile(r"\w{3} \w{3} \d\d [\d:]{8} \+0000 \d{4}")
SLASHED = r"^\s*(?:[A-Za-z]+,? +)?(\d{1,2})[/-](\d{1,2})[/-](?:\d{4}|\d{2})(?:\D|$)"
_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?(?<date>.+?)"
    r"(?:(?:,? +(?:at +)?|[T_:])"
    r"(?<clock>(?:\d{6}|\d{1,2}:\d\d(?::\d\d)?)(?:[.,]\d+)?)\s*(?<half>[ap]m)?"
    r"\s*(?<utc>z|utc|gmt)?"
    r"(?:(?<sign>[+-])(?<hours>[01]?[0-9]|2[0-3])(?::?(?<minutes>[0-5][0-9]))?)?)?$"
)
_DATES = ("%d.%m.%Y", "%d %B %Y", "%B %d %Y", "%d/%B/%Y", "%B/%d/%Y")
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p", "%H%M%S%.f")


class Times:
    """Tries each reading on the cells that those before it could not read, the quickest first."""

    def __init__(self, settings: InputSettings) -> None:
        self._settings = settings
        if settings.time_zone != "UTC":
            _check_zone(settings.time_zone)
        self._readings: list[Callable[[pl.Series], pl.Series]] = [
            self._like_the_first,
            _by(_zoned("%+")),
            self._numeric,
            _by(self._local(_naive(_CELL, "%Y-%m-%d %H:%M:%S%.f"))),
            _by(self._local(_naive(_CELL, "%Y-%m-%dT%H:%M:%S%.f"))),
            _by(_naive(_AFTER_WEEKDAY, "%b %d %H:%M:%S %z %Y").cast(pl.Int64)),
        ]
        if pattern := settings.time_format:
            self._readings.insert(0, _by(self._patterned(pattern)))
        else:
            self._readings.append(self._spelled_out)

    def read(self, cells: pl.Series) -> pl.Series:
        """Null where a cell is no time, or could be either of two."""
        if cells.dtype.is_numeric():
            return _in_range(self._epoch(cells))
        if cells.dtype in (pl.Datetime, pl.Date):
            zoned = getattr(cells.dtype, "time_zone", None)
            naive = _CELL.cast(pl.Datetime("us"))
            return _in_range(_by(_CELL.dt.epoch("us") if zoned else self._local(naive))(cells))
        cells = cells.cast(pl.String)
        times = _in_range(self._readings[0](cells))
        for reading in self._readings[1:]:
            if times.null_count() == cells.null_count():
                break
            if times.null_count() == len(times):
                times = _in_range(reading(cells))
            else:
                unread = (times.is_null() & cells.is_not_null()).arg_true()
                times = times.scatter(unread, _in_range(reading(cells.gather(unread))))
        return times

    def fault(self, cell: object) -> str:
        """Why `read` left this cell null."""
        shown = repr(str(cell)[:40])
        match = re.match(SLASHED, str(cell))
        if match and not self._settings.date_order and max(map(int, match.groups())) <= 12:
            return f'{shown} is ambiguous: set input.date_order to "day-first" or "month-first"'
        fault = f"{shown} is not a known form of time (see input.time_format)"
        zone = self._settings.time_zone
        return fault if zone == "UTC" else f"{fault}, or falls in a change of the clocks in {zone}"

    def _local(self, naive: pl.Expr) -> pl.Expr:
        zone = self._settings.time_zone
        if zone != "UTC":
            naive = pl.when(naive.cast(pl.Int64).is_between(_EARLIEST, _LATEST)).then(naive)
            naive = naive.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
        return naive.cast(pl.Int64)

    def _like_the_first(self, cells: pl.Series) -> pl.Series:
        """Polars reads a pattern of fixed width five times as fast as ISO 8601 at large."""
        first = cells.first(ignore_nulls=True)
        if match := _ISO.fullmatch(str(first)):
            separator, fraction, utc = match.groups()
            seconds = f"%S.%{len(fraction)}f" if fraction else "%S"
            naive = _naive(_CELL, f"%Y-%m-%d{separator}%H:%M:{seconds}{utc}")
            return _by(naive.cast(pl.Int64) if utc else self._local(naive))(cells)
        if _TWITTER.fullmatch(str(first)):
            return _by(_naive(_AFTER_WEEKDAY, "%b %d %H:%M:%S +0000 %Y").cast(pl.Int64))(cells)
        return self._numeric(cells)

    def _patterned(self, setting: str) -> pl.Expr:
        pattern = setting.replace(".%f", "%.f")  # As Python means it: a fraction of any length.
        try:
            day = pl.Series([datetime(2001, 2, 3, tzinfo=UTC)])
            complete = _by(_zoned(pattern))(day.dt.to_string(pattern)).equals(day.dt.epoch("us"))
        except pl.exceptions.PolarsError:
            complete = False
        if not complete:
            raise InputError(f"input.time_format: {setting!r} is no pattern for a whole date")
        zoned = re.search("%[:#]?z|%s", pattern)
        return _zoned(pattern) if zoned else self._local(_naive(_CELL, pattern))

    def _numeric(self, cells: pl.Series) -> pl.Series:
        whole = cells.cast(pl.Int64, strict=False)
        times = self._epoch(whole)
        if whole.null_count() > cells.null_count():
            decimal = _CELL.str.strip_chars().str.replace(",", ".", literal=True)
            exact = pl.when(~decimal.str.contains(_ROUNDED)).then(decimal)
            fractional = self._epoch(_by(exact.cast(pl.Float64, strict=False))(cells))
            times = times.zip_with(whole.is_not_null(), fractional)
        return times

    def _epoch(self, numbers: pl.Series) -> pl.Series:
        if numbers.null_count() == len(numbers):
            return numbers.cast(pl.Int64)
        whole = numbers.dtype.is_integer()
        size = _CELL.cast(pl.Float64).abs()
        value = _CELL.cast(pl.Int64 if whole else pl.Float64, strict=False)
        units = {unit: value * scale for unit, scale in _MICROSECONDS.items()}
        units["ns"] = value // 1000
        if (unit := self._settings.epoch_unit) == "spreadsheet":
            milliseconds = ((_CELL - _SPREADSHEET_DAYS_TO_1970) * 86_400_000.0).round()
            moment = pl.when(size < 1e6).then(milliseconds.cast(pl.Int64, strict=False) * 1000)
            times = self._local(moment.cast(pl.Datetime("us")))
        elif unit:
            # The bound keeps the product within 64 bits.
            times = pl.when(size * _MICROSECONDS.get(unit, 0) <= _LATEST).then(units[unit])
        else:
            times = pl.coalesce(
                pl.when(size <= _LARGEST_SECONDS * 1000.0**step).then(scaled)
                for step, scaled in enumerate(units.values())
            )
            if whole and (compact := numbers.is_between(*_COMPACT)).any():
                spelled = self._local(_naive(_CELL.cast(pl.String), "%Y%m%d%H%M%S"))
                times = pl.when(compact).then(spelled).otherwise(times)
        return _by(times.round().cast(pl.Int64, strict=False))(numbers)

    def _spelled_out(self, cells: pl.Series) -> pl.Series:
        parts = cells.str.strip_chars().str.head(100).str.extract_groups(_PARTS).struct.unnest()
        dates = parts["date"].unique()
        days = parts["date"].replace_strict(dates, self._days(dates), return_dtype=pl.Date)
        clock = pl.col("clock").fill_null("0:00").str.replace(",", ".", literal=True)
        clock += pl.col("half").fill_null("")
        time = pl.coalesce(clock.str.to_time(pattern, strict=False) for pattern in _CLOCKS)
        naive = pl.col("date").dt.combine(time, "us")
        hours, minutes = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hours", "minutes"))
        east = (hours * 60 + minutes) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
        stated = pl.col("utc").is_not_null() | pl.col("sign").is_not_null()
        times = pl.when(stated).then(naive.cast(pl.Int64) - east * 60_000_000)
        return parts.with_columns(days).select(times.otherwise(self._local(naive))).to_series()

    def _days(self, dates: pl.Series) -> pl.Series:
        def by(pattern: str) -> pl.Expr:
            short = pattern.replace("%Y", "%y")
            return pl.coalesce(text.str.to_date(form, strict=False) for form in (short, pattern))

        text = _CELL.str.replace_all(r"(\d)(?:st|nd|rd|th)|,", "$1")
        text = text.str.replace_all("-", "/", literal=True)
        day_first, month_first = by("%d/%m/%Y"), by("%m/%d/%Y")
        slashed = {
            "day-first": day_first,
            "month-first": month_first,
            None: pl.when((day_first == month_first).fill_null(True)).then(
                day_first.fill_null(month_first)
            ),
        }[self._settings.date_order]
        year_first = text.str.replace_all(".", "/", literal=True)
        year_first = year_first.str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1/$2/$3")
        days = pl.when(text.str.contains(r"^\d{4}")).then(
            year_first.str.to_date("%Y/%m/%d", strict=False)
        )
        return _by(days.otherwise(pl.coalesce(slashed, *map(by, _DATES))))(dates)


def date_orders(cells: pl.Series) -> dict[str, pl.Series]:
    """For each order of day and month, the cells that could be in it and for which it matters."""
    parts = cells.str.extract_groups(SLASHED).struct.unnest().cast(pl.Int64, strict=False)
    first, second = parts.get_columns()
    differ = (first != second) & (first <= 31) & (second <= 31)
    return {"day-first": differ & (second <= 12), "month-first": differ & (first <= 12)}


def _check_zone(name: str) -> None:
    """Polars has its own list, without such names as `localtime`."""
    try:
        pl.Series(dtype=pl.Datetime).dt.replace_time_zone(name)
    except pl.exceptions.PolarsError:
        raise InputError(f"input.time_zone: {name!r} is not a zone such as Europe/Berlin") from None


def _zoned(pattern: str) -> pl.Expr:
    return _naive(_CELL, pattern).cast(pl.Int64)


def _naive(text: pl.Expr, pattern: str) -> pl.Expr:
    return text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)


def _by(expression: pl.Expr) -> Callable[[pl.Series], pl.Series]:
    return lambda cells: cells.to_frame().select(expression).to_series()


def _in_range(times: pl.Series) -> pl.Series:
    earliest, latest = times.min(), times.max()
    if not isinstance(earliest, int) or not isinstance(latest, int):
        return times
    if earliest >= _EARLIEST and latest <= _LATEST:
        return times
    return times.set(~times.is_between(_EARLIEST, _LATEST), None)
