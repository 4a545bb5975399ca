"""The forward filter for many interleaved sequences, each known by a key."""

import math
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from stream_hmm.compiled import loop, step
from stream_hmm.errors import InputError
from stream_hmm.hmm.emissions import add_symbol, add_value
from stream_hmm.hmm.inference import Filtered, log_emissions
from stream_hmm.hmm.model import HMM, Channel
from stream_hmm.hmm.observations import (
    LARGEST_VALUE,
    MISSING,
    Observations,
    by_channel,
    codes_of,
)
from stream_hmm.hmm.rows import clear, copy_into
from stream_hmm.hmm.steps import absorb, predict
from stream_hmm.hmm.types import Floats, Ints

# A key's row is its belief, then these two.
COUNT, TOTAL = -2, -1


class OnlineFilter:
    """Keeps a belief and a log-likelihood for each key, in constant memory and time.

    The results are the same to the bit, however the observations are batched.
    """

    def __init__(self, model: HMM) -> None:
        self.model = model
        self._arrays = model.arrays()
        self._readers = {name: _Reader(channel) for name, channel in model.channels.items()}
        self._event = np.empty((len(model.channels), 2))
        self._scratch = np.empty((2, model.n_states))
        self._table = np.empty((0, model.n_states + 2))
        self._rows: dict[Hashable, int] = {}
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._rows

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._rows)

    def update(self, key: Hashable, observation: Any) -> float:
        """Absorb one observation, and return the key's log-likelihood so far.

        The observation is a symbol, a value or `(symbol, value)`; or a dict of those by channel,
        from which missing channels can be left out.
        """
        given, event = by_channel(self.model, observation), self._event
        for c, (name, reader) in enumerate(self._readers.items()):
            plain = reader.plain(given.get(name))
            if plain is None:
                batch = {name: r.batch(given.get(name)) for name, r in self._readers.items()}
                return float(self.update_many([key], batch).log_likelihood[0])
            event[c, 0], event[c, 1] = plain
        row = self._row(key)
        _, transition, _, tables = self._arrays
        return _update_one(self._table, row, transition, tables, event, self._scratch)

    def update_many(self, keys: Iterable[Hashable], observations: Observations) -> Filtered:
        """Absorb observations in order, each under its key. A bad batch changes nothing."""
        log_emission = log_emissions(self.model, observations)
        keys = keys.tolist() if isinstance(keys, np.ndarray) else list(keys)
        if len(keys) != len(log_emission):
            raise InputError(f"there are {len(keys)} keys for {len(log_emission)} observations")
        for key in dict.fromkeys(keys):
            self._row(key)
        rows = np.fromiter(map(self._rows.__getitem__, keys), np.int64, len(keys))
        totals, transition = np.empty(len(rows)), self._arrays.transition
        _update_many(self._table, rows, transition, log_emission, totals, self._scratch)
        return Filtered(log_emission, totals)

    def belief(self, key: Hashable) -> Floats:
        """The key's state probabilities after its last observation."""
        return self._table[self._rows[key], :COUNT].copy()

    def log_likelihood(self, key: Hashable) -> float:
        return float(self._table[self._rows[key], TOTAL])

    def forget(self, key: Hashable) -> None:
        """Free the key's row. If the key returns, it starts afresh."""
        self._free.append(self._rows.pop(key))

    def _row(self, key: Hashable) -> int:
        row = self._rows.get(key)
        if row is None:
            row = self._rows[key] = self._free.pop() if self._free else len(self._rows)
            if row == len(self._table):
                self._table = np.pad(self._table, [(0, row + 16), (0, 0)])
            self._table[row] = 0
            self._table[row, :COUNT] = self._arrays.start
        return row


class _Reader:
    """Reads one channel of one observation."""

    def __init__(self, channel: Channel) -> None:
        self.codes, self.dimension = codes_of(channel), channel.dimension
        self.paired = self.dimension > 0 and len(channel.symbols) > 1
        signed = all(d.family.startswith("gaussian") for d, *_ in channel.densities.values())
        self.lowest = -LARGEST_VALUE if signed else 0.0

    def plain(self, given: Any) -> tuple[int, float] | None:
        """The code and the value, or None for what needs the checks and sums of a batch."""
        try:
            if not self.dimension:
                return self.codes[given], math.nan
            symbol, value = given if self.paired else (0, given)
            code = self.codes[symbol]
            if self.dimension == 1 and value is None:
                return code, math.nan
            if self.dimension == 1 and code != MISSING and self.lowest <= value <= LARGEST_VALUE:
                return code, float(value)
        except (KeyError, TypeError, ValueError):
            pass
        return None

    def batch(self, given: Any) -> Any:
        """The same as a batch of one."""
        if not self.dimension:
            return [given]
        if not self.paired:
            return self._values(given)
        if given is not None and not (isinstance(given, tuple) and len(given) == 2):
            raise InputError(f"{given!r} is not a tuple (symbol, value)")
        symbol, value = given or (None, None)
        return [symbol], self._values(value)

    def _values(self, value: Any) -> list[Any]:
        return [[None] * self.dimension if value is None else value]


@step
def _advance(row: Floats, transition: Floats, log_emission: Floats, scratch: Floats) -> float:
    belief = row[:COUNT]
    if row[COUNT] > 0:
        predict(belief, transition, scratch)
    row[COUNT] += 1
    row[TOTAL] += absorb(belief, log_emission)
    return float(row[TOTAL])


@loop
def _update_one(
    table: Floats, row: int, transition: Floats, tables: Floats, event: Floats, scratch: Floats
) -> float:
    log_emission = scratch[0]
    clear(log_emission)
    for c in range(len(tables)):
        add_symbol(log_emission, tables[c], int(event[c, 0]))
        add_value(log_emission, tables[c], int(event[c, 0]), event[c, 1])
    return _advance(table[row], transition, log_emission, scratch[1])


@loop
def _update_many(
    table: Floats, rows: Ints, transition: Floats, out: Floats, totals: Floats, scratch: Floats
) -> None:
    """`out` comes as log-emissions and leaves as beliefs."""
    for t in range(len(rows)):
        totals[t] = _advance(table[rows[t]], transition, out[t], scratch[1])
        copy_into(out[t], table[rows[t]])
