"""Columns of observations turned into log-likelihoods by state, which is all inference sees."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_hmm.compiled import loop
from stream_hmm.hmm.emissions import WEIGHT, add_symbol, add_value, add_vector, pack
from stream_hmm.hmm.lanes import LANES, exp, if_greater, in_lanes, load, spread, store
from stream_hmm.hmm.model import HMM
from stream_hmm.hmm.observations import Column
from stream_hmm.hmm.rows import add_into, aligned, pad
from stream_hmm.hmm.steps import scale_down
from stream_hmm.hmm.terms import Term
from stream_hmm.hmm.types import Floats, Ints, log


class Scaled(NamedTuple):
    """Step t has the likelihoods `rows[steps[t]] * exp(log_scale[steps[t]])`."""

    rows: Floats
    log_scale: Floats
    steps: Ints

    def at(self, index: Ints) -> "Scaled":
        """The likelihoods of the steps in `index`."""
        return self._replace(steps=self.steps[index])

    @classmethod
    def from_logs(cls, log_emission: Floats) -> "Scaled":
        """Overwrites `log_emission`."""
        log_scale = np.empty(len(log_emission))
        _scale_rows(log_emission, log_scale)
        return cls(log_emission, log_scale, np.arange(len(log_scale)))


def scaled_likelihoods(model: HMM, columns: Sequence[Column]) -> Scaled:
    """The likelihoods by padded state."""
    tables = model.padded_arrays().tables
    if not is_lookup(columns):
        return Scaled.from_logs(log_likelihoods(model, columns, tables))
    rows = with_missing(tables[0, :, WEIGHT], 1.0)
    return Scaled(rows, np.zeros(len(rows)), columns[0].symbols)


def is_lookup(columns: Sequence[Column]) -> bool:
    """Whether the observations are single symbols, which can index the weights as they are."""
    return len(columns) == 1 and not columns[0].values.shape[1] and columns[0].sets is None


def with_missing(rows: Floats, fill: float) -> Floats:
    """The rows by symbol, and a last one for the code of a missing symbol, -1."""
    extended = np.full((len(rows) + 1, rows.shape[1]), fill)
    extended[:-1] = rows
    return extended


def log_likelihoods(model: HMM, columns: Sequence[Column], tables: Floats) -> Floats:
    """ln p(observation | state), for the states of `tables`. Independent channels add."""
    out = aligned(len(columns[0]), tables.shape[-1])
    for channel, table, column in zip(model.channels.values(), tables, columns, strict=True):
        if column.values.shape[1] > 1:
            rest = np.arange(len(column))
        else:
            _add_column(out, table, column.symbols, column.values)
            if column.sets is None:
                continue
            rest = np.flatnonzero(column.sets.any(axis=1))
        terms, part = channel.terms(), np.zeros((len(rest), model.n_states))
        Assignment(terms, column.take(rest)).add_to(part, terms)
        out[rest] += pad(part, copies=True)[:, : out.shape[1]]
    return out


class Assignment:
    """Which rows of a column each term of its channel can have emitted."""

    def __init__(self, terms: Sequence[Term], column: Column) -> None:
        self.values = column.values
        self.rows = [np.flatnonzero(column.names(term.symbol)) for term in terms]
        claims = np.bincount(np.concatenate(self.rows), minlength=len(column))
        self.unobserved = claims == 0
        self.shared = bool((claims > 1).any())

    def add_to(self, log_emission: Floats, terms: Sequence[Term]) -> list[Floats] | None:
        """Add the channel's log-likelihoods to `log_emission` (rows, states).

        Where rows are shared among terms, return each term's share of its rows (eq. 3.9).
        """
        if not self.shared:
            for term, rows in zip(terms, self.rows, strict=True):
                self._add(log_emission, rows, term, rows)
            return None
        parts = [self.log_term(term, rows) for term, rows in zip(terms, self.rows, strict=True)]
        peak, total = np.full_like(log_emission, -1e308), np.zeros_like(log_emission)
        peak[self.unobserved], total[self.unobserved] = 0, 1
        for part, rows in zip(parts, self.rows, strict=True):
            _raise_peak(peak, part, rows)
        for part, rows in zip(parts, self.rows, strict=True):
            _add_below_peak(total, peak, part, rows)
        log_emission += peak + log(total)
        for part, rows in zip(parts, self.rows, strict=True):
            part /= np.maximum(total[rows], 1)
        return parts

    def log_term(self, term: Term, rows: Ints) -> Floats:
        """The term's log weight plus its log density, (rows, states)."""
        part = np.zeros((len(rows), len(term.weight)))
        self._add(part, np.arange(len(rows)), term, rows)
        return part

    def _add(self, out: Floats, targets: Ints, term: Term, rows: Ints) -> None:
        add = _add_vectors if term.dimension > 1 else _add_numbers
        add(out, targets, pack([term.entry()]), self.values, rows, 0)


@loop
def _scale_rows(log_emission: Floats, log_scale: Floats) -> None:
    for k in range(len(log_scale)):
        log_scale[k] = scale_down(log_emission[k])


@loop
def _add_column(out: Floats, table: Floats, symbols: Ints, values: Floats) -> None:
    for t in range(len(symbols)):
        add_symbol(out[t], table, symbols[t])
        add_value(out[t], table, symbols[t], values[t, 0] if values.shape[1] else math.nan)


@loop
def _add_numbers(
    out: Floats, targets: Ints, table: Floats, values: Floats, rows: Ints, entry: int
) -> None:
    for k in range(len(rows)):
        add_symbol(out[targets[k]], table, entry)
        add_value(out[targets[k]], table, entry, values[rows[k], 0] if values.size else math.nan)


@loop
def _add_vectors(
    out: Floats, targets: Ints, table: Floats, values: Floats, rows: Ints, entry: int
) -> None:
    for k in range(len(rows)):
        add_symbol(out[targets[k]], table, entry)
        add_vector(out[targets[k]], table, entry, values[rows[k]])


@loop
def _raise_peak(peak: Floats, part: Floats, rows: Ints) -> None:
    for k in range(len(rows)):
        row = rows[k]
        for i in range(part.shape[1]):
            peak[row, i] = max(peak[row, i], part[k, i])


@loop
def _add_below_peak(total: Floats, peak: Floats, part: Floats, rows: Ints) -> None:
    """Turn `part` into exp(part - peak), and add it to `total`."""
    for k in range(len(rows)):
        row, whole = rows[k], in_lanes(part[k], part)
        for i in range(0, whole, LANES):
            below = load(part, (k, i)) - load(peak, (row, i))
            store(part, (k, i), if_greater(below, spread(-700.0), exp(below), spread(0.0)))
        for i in range(whole, part.shape[1]):
            part[k, i] = math.exp(part[k, i] - peak[row, i])
        add_into(total[row], part[k])
