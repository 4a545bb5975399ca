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

    `symbols` is codes (T,), or (T, symbols) and true for each space in an observation's set.
    `values` is (T, dimension), with NaN where there is none.
    """

    symbols: Ints | Bools
    values: Floats

    def __len__(self) -> int:
        return len(self.symbols)

    def take(self, rows: Ints | slice) -> "Column":
        return Column(self.symbols[rows], self.values[rows])

    def names(self, symbol: int) -> Bools:
        """Where the space is in the observation's set. A value with no symbol may be in any."""
        if self.symbols.ndim == 2:
            return self.symbols[:, symbol].astype(bool)
        named: Bools = self.symbols == symbol
        if self.values.shape[1]:
            named |= (self.symbols == MISSING) & ~np.isnan(self.values[:, 0])
        return named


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
    if offsets[-1] != total:
        raise InputError(f"lengths add up to {offsets[-1]}, but there are {total} observations")
    return offsets


def _column(channel: Channel, given: Any) -> Column:
    if not channel.densities:
        symbols = _symbols(channel, given)
        return Column(symbols, np.empty((len(symbols), 0)))
    if len(channel.symbols) == 1:
        values = _values(channel, given)
        column = Column(np.zeros(len(values), dtype=np.int64), values)
    elif isinstance(given, tuple) and len(given) == 2:
        column = Column(_symbols(channel, given[0]), _values(channel, given[1]))
        if len(column.symbols) != len(column.values):
            raise ValueError(f"{len(column.symbols)} symbols, but {len(column.values)} values")
    else:
        raise ValueError("it has symbols and values, so give a tuple (symbols, values)")
    _check_support(channel, column)
    return column


def _symbols(channel: Channel, given: Any) -> Ints | Bools:
    symbols, size = np.asarray(given), len(channel.symbols)
    if symbols.dtype == bool and symbols.shape[1:] == (size,):
        return symbols
    if symbols.shape[1:] == (1,):
        symbols = symbols[:, 0]
    if symbols.ndim != 1:
        raise ValueError("symbols must be one flat list; give several sequences with `lengths`")
    if symbols.dtype.kind not in "iu":
        return _from_names(channel, symbols.tolist())
    if symbols.size and (symbols.min() < MISSING or symbols.max() >= size):
        _refuse((symbols < MISSING) | (symbols >= size), f"has a code outside -1 to {size - 1}")
    return np.ascontiguousarray(symbols, dtype=np.int64)


def _from_names(channel: Channel, items: list[Any]) -> Ints | Bools:
    codes: dict[Any, int] = {name: code for code, name in enumerate(channel.symbols)}
    codes |= {code: code for code in range(MISSING, len(channel.symbols))} | {None: MISSING}
    try:
        if not any(isinstance(item, set | frozenset) for item in items):
            return np.array([codes[item] for item in items], dtype=np.int64)
        sets = np.zeros((len(items), len(channel.symbols)), dtype=bool)
        for row, item in zip(sets, items, strict=True):
            members = [codes[m] for m in (item if isinstance(item, set | frozenset) else [item])]
            row[slice(None) if MISSING in members else members] = True
        return sets
    except KeyError as error:
        raise ValueError(f"{error} is not one of {', '.join(channel.symbols)}") from None


def _values(channel: Channel, given: Any) -> Floats:
    values = np.ascontiguousarray(given, dtype=np.float64)
    if values.ndim == 1 and (channel.dimension == 1 or not values.size):
        values = values.reshape(len(values), channel.dimension)
    if values.shape[1:] != (channel.dimension,):
        raise ValueError(f"values have the shape {values.shape}, not (T, {channel.dimension})")
    _refuse(np.abs(values) > LARGEST_VALUE, f"is infinite or beyond {LARGEST_VALUE:g}")
    return values


def _check_support(channel: Channel, column: Column) -> None:
    for symbol, (density, *_) in channel.densities.items():
        values = column.values[:, : density.dimension]
        if isinstance(density, Exponential | LogNormal | Gamma):
            wrong, reason = values[:, 0] < 0, f"is negative, under a {density.family} density"
        elif density.dimension > 1:
            absent = np.isnan(values)
            wrong = absent.any(axis=1) & ~absent.all(axis=1)
            reason = "lacks part of its vector; put numbers that go missing in separate channels"
        else:
            continue
        if wrong.any():
            _refuse(wrong & column.names(channel.symbols.index(symbol)), reason)


def _refuse(wrong: Bools, reason: str) -> None:
    if wrong.any():
        raise ValueError(f"the observation at index {np.nonzero(wrong)[0][0]} {reason}")
