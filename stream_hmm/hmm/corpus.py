"""Training data with its repeats folded: each distinct observation and sequence is held once."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from stream_hmm.hmm.observations import Column
from stream_hmm.hmm.types import Floats, Ints


@dataclass(frozen=True)
class Corpus:
    """`columns` are the distinct observations, and `index` the row of each step among them.

    `weights` is by sequence; `counts` is the total weight of the steps that use each row.
    """

    columns: list[Column]
    index: Ints
    offsets: Ints
    weights: Floats
    counts: Floats


def fold(columns: list[Column], offsets: Ints, weights: Floats) -> Corpus:
    """Fold repeats into weights, and drop sequences that are empty or weigh nothing."""
    index = _number_rows(columns)
    sequences: dict[bytes, float] = {}
    for (first, stop), weight in zip(pairwise(offsets.tolist()), weights.tolist(), strict=True):
        if stop > first and weight > 0:
            key = index[first:stop].tobytes()
            sequences[key] = sequences.get(key, 0.0) + weight
    example = np.empty(len(index), dtype=np.int64)
    example[index] = np.arange(len(index))
    used, steps = np.unique(np.frombuffer(b"".join(sequences), np.int64), return_inverse=True)
    lengths = np.array([len(key) // index.itemsize for key in sequences], dtype=np.int64)
    folded = np.array(list(sequences.values()))
    return Corpus(
        columns=[column.take(example[used]) for column in columns],
        index=steps,
        offsets=np.append(0, lengths.cumsum()),
        weights=folded,
        counts=np.bincount(steps, np.repeat(folded, lengths)).astype(float),
    )


def _number_rows(columns: list[Column]) -> Ints:
    """A number for each observation, the same for equal ones, in order of first appearance."""
    index = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        sets = () if column.sets is None else column.sets.T
        for part in (column.symbols, *column.values.T, *sets):
            distinct, codes = np.unique(part, return_inverse=True)
            _, first, index = np.unique(
                index * len(distinct) + codes, return_index=True, return_inverse=True
            )
    return first.argsort().argsort()[index]
