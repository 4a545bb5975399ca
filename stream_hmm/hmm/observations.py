"""Observations as callers give them, checked and coded against a model's channels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stream_hmm.errors import InputError
from stream_hmm.hmm.densities import Exponential, Gamma, LogNormal
from stream_hmm.hmm.model import HMM, Channel
from stream_hmm.hmm.types import Bools, Floats, Ints

MISSING = -1
LARGEST_VALUE = 1e100  # Its square, over a small variance, is still a number.

Observations = Mapping[str, Any] | tuple[Any, Any] | ArrayLike


@dataclass(frozen=True)
class Column:
    """One channel of T observations.

    `symbols` is codes (T,), and `values` is (T, dimension), with NaN where there is none. Where
    an observation may be in several spaces, its code is MISSING and they are true in `sets`.
    """

    symbols: Ints
    values: Floats
    sets: Bools | None = None

    def __len__(self) -> int:
        return len(self.symbols)

    def take(self, rows: Ints | slice) -> "Column":
        sets = None if self.sets is None else self.sets[rows]
        return Column(self.symbols[rows], self.values[rows], sets)

    def names(self, symbol: int) -> Bools:
        """Where the observation is, or may be, in this space."""
        named: Bools = self.symbols == symbol
        return named if self.sets is None else named | self.sets[:, symbol]


def by_channel(model: HMM, observations: Any) -> Mapping[str, Any]:
    """The observations by channel name, which a model of one channel lets callers leave out."""
    if not isinstance(observations, Mapping):
        if len(model.channels) > 1:
            raise InputError(f"give the observations by channel: {', '.join(model.channels)}")
        return dict.fromkeys(model.channels, observations)
    for name in observations:
        if name not in model.channels:
            raise InputError(f"the model has no channel {name!r}: only {', '.join(model.channels)}")
    return observations


def encode(model: HMM, observations: Observations) -> list[Column]:
    """A column for each of the model's channels, in order."""
    given = by_channel(model, observations)
    columns = []
    for name, channel in model.channels.items():
        if name not in given:
            raise InputError(f"there are no observations for the channel {name!r}")
        try:
            columns.append(_column(channel, given[name]))
        except (TypeError, ValueError) as error:
            raise InputError(f"channel {name!r}: {error}") from None
    if len({len(column) for column in columns}) > 1:
        sizes = dict(zip(model.channels, map(len, columns), strict=True))
        raise InputError(f"the channels differ in length: {sizes}")
    return columns


def offsets_of(lengths: ArrayLike | None, total: int) -> Ints:
    """Where each sequence starts, and where the last one ends."""
    sizes = np.asarray([total] if lengths is None else lengths)
    if sizes.ndim != 1 or (sizes.size and (sizes.dtype.kind not in "iu" or sizes.min() < 0)):
        raise InputError("lengths must be a list of whole numbers, none negative")
    offsets = np.zeros(len(sizes) + 1, dtype=np.int64)
    offsets[1:] = sizes.cumsum()
    if offsets[-1] != total or sizes.max(initial=0) > total:
        added = sum(sizes.tolist())
        raise InputError(f"lengths add up to {added}, but there are {total} observations")
    return offsets


def weights_of(weights: ArrayLike | None, offsets: Ints) -> Floats:
    """The weight of each sequence."""
    count = len(offsets) - 1
    checked = np.ones(count) if weights is None else np.array(weights, dtype=float)
    if checked.shape != (count,) or not (np.isfinite(checked) & (checked >= 0)).all():
        raise InputError(f"weights must be {count} numbers, one for each sequence, none negative")
    return checked


def codes_of(channel: Channel) -> dict[Any, int]:
    """The code of each thing that can stand for one symbol: its name, its code, or None."""
    names: dict[Any, int] = {name: code for code, name in enumerate(channel.symbols)}
    return names | {code: code for code in range(MISSING, len(names))} | {None: MISSING}


def _column(channel: Channel, given: Any) -> Column:
    if not channel.densities:
        symbols = _symbols(channel, given)
        values = np.empty((len(symbols), 0))
    elif len(channel.symbols) == 1:
        values = _values(channel, given)
        symbols = np.zeros(len(values), dtype=np.int64)
    elif isinstance(given, tuple) and len(given) == 2:
        symbols, values = _symbols(channel, given[0]), _values(channel, given[1])
        if len(symbols) != len(values):
            raise ValueError(f"{len(symbols)} symbols, but {len(values)} values")
    else:
        raise ValueError("it has symbols and values, so give a tuple (symbols, values)")
    column = _with_sets(symbols, values, len(channel.symbols))
    _check_support(channel, column)
    return column


def _with_sets(symbols: Any, values: Floats, size: int) -> Column:
    """Part codes from sets. A value with no symbol may be in any space."""
    sets = None
    if symbols.ndim == 2:
        several = symbols.sum(axis=1) != 1
        sets = symbols & several[:, None]
        symbols = np.where(several, MISSING, symbols.argmax(axis=1))
    if values.size and symbols.min() == MISSING:
        sets = np.zeros((len(symbols), size), dtype=bool) if sets is None else sets
        sets[(symbols == MISSING) & ~sets.any(axis=1) & ~np.isnan(values[:, 0])] = True
    return Column(symbols, values, sets)


def _symbols(channel: Channel, given: Any) -> Ints | Bools:
    symbols, size = np.asarray(given), len(channel.symbols)
    if symbols.dtype == bool and symbols.shape[1:] == (size,):
        return symbols
    if symbols.shape[1:] == (1,):
        symbols = symbols[:, 0]
    if symbols.ndim != 1:
        raise ValueError("symbols must be one flat list; give several sequences with `lengths`")
    if symbols.dtype.kind not in "iu":
        # NumPy would turn a list of both names and codes into text.
        return _from_names(channel, np.asarray(given, dtype=object).ravel().tolist())
    if symbols.size and (symbols.min() < MISSING or symbols.max() >= size):
        _refuse((symbols < MISSING) | (symbols >= size), f"has a code outside -1 to {size - 1}")
    return np.ascontiguousarray(symbols, dtype=np.int64)


def _from_names(channel: Channel, items: list[Any]) -> Ints | Bools:
    codes = codes_of(channel)
    items = [item if item == item else None for item in items]  # A data frame's gaps are NaN.
    try:
        if not any(isinstance(item, set | frozenset) for item in items):
            return np.array([codes[item] for item in items], dtype=np.int64)
        sets = np.zeros((len(items), len(channel.symbols)), dtype=bool)
        for row, item in zip(sets, items, strict=True):
            members = [codes[m] for m in (item if isinstance(item, set | frozenset) else [item])]
            row[[code for code in members if code != MISSING]] = True
        return sets
    except KeyError as error:
        raise ValueError(f"{error} is not one of {', '.join(channel.symbols)}") from None


def _values(channel: Channel, given: Any) -> Floats:
    values = np.ascontiguousarray(given, dtype=np.float64)
    if values.ndim == 1 and (channel.dimension == 1 or not values.size):
        values = values.reshape(len(values), channel.dimension)
    if values.shape[1:] != (channel.dimension,):
        raise ValueError(f"values have the shape {values.shape}, not (T, {channel.dimension})")
    _refuse(
        (values > LARGEST_VALUE) | (values < -LARGEST_VALUE),
        f"is infinite or beyond {LARGEST_VALUE:g}",
    )
    return values


def _check_support(channel: Channel, column: Column) -> None:
    for symbol, (density, *_) in channel.densities.items():
        values = column.values[:, : density.dimension]
        if isinstance(density, Exponential | LogNormal | Gamma):
            wrong, reason = values[:, 0] < 0, f"is negative, under a {density.family} density"
        elif density.dimension > 1:
            absent = np.isnan(values)
            wrong = np.asarray(absent.any(axis=1) & ~absent.all(axis=1))
            reason = "lacks part of its vector; put numbers that go missing in separate channels"
        else:
            continue
        if wrong.any():
            _refuse(wrong & column.names(channel.symbols.index(symbol)), reason)


def _refuse(wrong: Bools, reason: str) -> None:
    if wrong.any():
        raise ValueError(f"the observation at index {np.nonzero(wrong)[0][0]} {reason}")
