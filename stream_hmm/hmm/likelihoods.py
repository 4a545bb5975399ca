"""Columns of observations turned into log-likelihoods by state, which is all inference sees."""

from collections.abc import Sequence

import numpy as np

from stream_hmm.compiled import compiled
from stream_hmm.hmm.emissions import add_symbol, add_value, add_vector, pack
from stream_hmm.hmm.observations import Column
from stream_hmm.hmm.terms import Term
from stream_hmm.hmm.types import Floats, Ints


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
                add_term(log_emission, rows, term, self.values, rows)
            return None
        total = np.full_like(log_emission, -np.inf)
        total[self.unobserved] = 0
        parts = []
        for term, rows in zip(terms, self.rows, strict=True):
            parts.append(np.zeros((len(rows), len(term.weight))))
            add_term(parts[-1], np.arange(len(rows)), term, self.values, rows)
            total[rows] = np.logaddexp(total[rows], parts[-1])
        log_emission += total
        total[np.isneginf(total)] = 0
        return [np.exp(part - total[rows]) for part, rows in zip(parts, self.rows, strict=True)]


def add_term(out: Floats, targets: Ints, term: Term, values: Floats, rows: Ints) -> None:
    """Add the term's log weight and its log density of `values[rows]` to `out[targets]`."""
    add = _add_vectors if term.dimension > 1 else _add_numbers
    add(out, targets, pack([term.entry()]), values, rows)


@compiled
def _add_numbers(out: Floats, targets: Ints, table: Floats, values: Floats, rows: Ints) -> None:
    for k in range(len(rows)):
        row = out[targets[k]]
        add_symbol(row, table, 0)
        add_value(row, table, np.int64(0), values[rows[k], 0] if values.shape[1] else np.nan)


@compiled
def _add_vectors(out: Floats, targets: Ints, table: Floats, values: Floats, rows: Ints) -> None:
    for k in range(len(rows)):
        row = out[targets[k]]
        add_symbol(row, table, 0)
        add_vector(row, table, np.int64(0), values[rows[k]])


def log_emissions_of(channels: Sequence[Sequence[Term]], columns: Sequence[Column]) -> Floats:
    """ln p(observation | state), (T, states). Independent channels add."""
    log_emission = np.zeros((len(columns[0]), len(channels[0][0].weight)))
    for terms, column in zip(channels, columns, strict=True):
        Assignment(terms, column).add_to(log_emission, terms)
    return log_emission
