"""The multi-space hidden Markov model, as a document that can be written by hand."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from stream_hmm.hmm import emissions
from stream_hmm.hmm.densities import Density, GaussianMixture
from stream_hmm.hmm.rows import pad, pad_square
from stream_hmm.hmm.terms import Term, terms_of_space
from stream_hmm.hmm.types import Document, Floats, Matrix, Vector, check_distribution, log

VALUE = "value"  # The one space of a channel that has numbers and no symbols.

Names = Annotated[tuple[str, ...], Field(min_length=1)]


class Channel(Document):
    """One part of each observation: a symbol that names a space, and a value in that space.

    `weights[state][symbol]` is the probability of the symbol. `densities[symbol][state]` is the
    density of its value, and one density alone stands for all states. Without densities the
    channel is discrete; with only the space "value", whose weights can be left out, continuous.
    """

    symbols: Names = (VALUE,)
    weights: Matrix
    densities: dict[str, tuple[Density, ...]] = Field(default_factory=dict)

    @classmethod
    def continuous(cls, densities: Sequence[Density]) -> Self:
        """A channel of plain numbers, with one density for each state."""
        return cls.model_validate({"densities": {VALUE: tuple(densities)}})

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not isinstance(data.get("densities"), dict):
            return data
        densities = data["densities"]
        if "weights" not in data and isinstance(densities.get(VALUE), list | tuple):
            data = data | {"weights": [[1.0]] * len(densities[VALUE])}
        if isinstance(data.get("weights"), list | tuple | np.ndarray):
            densities = {
                symbol: given if isinstance(given, list | tuple) else [given] * len(data["weights"])
                for symbol, given in densities.items()
            }
        return data | {"densities": densities}

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_distinct(self.symbols, "symbol")
        for symbol, densities in self.densities.items():
            if symbol not in self.symbols:
                raise ValueError(f"densities name {symbol!r}, which is not among the symbols")
            if len(densities) != len(self.weights):
                count = f"{len(densities)} densities for {len(self.weights)} states"
                raise ValueError(f"{symbol!r} has {count}")
            if len({_form(density) for density in densities}) > 1:
                raise ValueError(f"the densities of {symbol!r} must have one family and size")
        return self

    @property
    def dimension(self) -> int:
        """How many numbers a value has at most; 0 for a discrete channel."""
        return max((densities[0].dimension for densities in self.densities.values()), default=0)

    @property
    def n_parameters(self) -> int:
        return _free(self.weights) + sum(
            density.n_parameters
            for symbol, densities in self.densities.items()
            for density, row in zip(densities, self.weights, strict=True)
            if row[self.symbols.index(symbol)] > 0
        )

    def terms(self) -> list[Term]:
        weights = np.array(self.weights).T
        return [
            term
            for code, symbol in enumerate(self.symbols)
            for term in terms_of_space(code, weights[code], self.densities.get(symbol, ()))
        ]

    def table(self) -> Floats:
        """The array that the emission steps read. Build it once, outside the loop."""
        spaces: list[emissions.Entry] = []
        components: list[emissions.Entry] = []
        for code, weight in enumerate(np.array(self.weights).T):
            ones = np.ones_like(weight)
            terms = terms_of_space(code, ones, self.densities.get(self.symbols[code], ()))
            if len(terms) == 1:
                spaces.append((weight, *terms[0].entry()[1:]))
            else:
                first = len(self.symbols) + len(components)
                spaces.append(
                    (weight, emissions.MIXTURE, [first * ones, (first + len(terms)) * ones])
                )
                components += [term.entry() for term in terms]
        return emissions.pack(spaces + components)


class Arrays(NamedTuple):
    """A model as kernels take it. `tables[c]` is the table of the c-th channel."""

    start: Floats
    transition: Floats
    log_transition: Floats
    tables: Floats

    def padded(self) -> "Arrays":
        transition = pad_square(self.transition)
        return Arrays(pad(self.start), transition, log(transition), pad(self.tables, copies=True))


class HMM(Document):
    """Named states, a start distribution, transitions, and channels that are independent
    given the state. A probability of zero is structure: fitting keeps it."""

    __slots__ = ("_arrays", "_padded")  # Unlike private attributes, not compared or copied.

    version: Literal[1] = 1
    states: Names
    start: Vector
    transition: Matrix
    channels: Annotated[dict[str, Channel], Field(min_length=1)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_distinct(self.states, "state")
        check_distribution(self.start, self.n_states, "start")
        self._check_rows(self.transition, self.n_states, "transition")
        for name, channel in self.channels.items():
            self._check_rows(channel.weights, len(channel.symbols), f"channel {name!r}: weights")
        return self

    def _check_rows(self, rows: Matrix, size: int, place: str) -> None:
        if len(rows) != self.n_states:
            raise ValueError(f"{place} has {len(rows)} rows for {self.n_states} states")
        for number, (state, row) in enumerate(zip(self.states, rows, strict=True), 1):
            check_distribution(row, size, f"{place} row {number} (state {state!r})")

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_parameters(self) -> int:
        """The free parameters, as AIC and BIC count them. Zeros are fixed, so not counted."""
        emission = sum(channel.n_parameters for channel in self.channels.values())
        return _free([self.start]) + _free(self.transition) + emission

    def arrays(self) -> Arrays:
        """The model's own arrays, for kernels. Copy one before you change it."""
        return self._kept("_arrays", self._build_arrays)

    def padded_arrays(self) -> Arrays:
        """The same with unreachable states added, up to a multiple of eight, which is faster."""
        return self._kept("_padded", lambda: self.arrays().padded())

    def _kept(self, slot: str, build: Callable[[], Arrays]) -> Arrays:
        arrays: Arrays | None = getattr(self, slot, None)
        if arrays is None:
            arrays = build()
            object.__setattr__(self, slot, arrays)
        return arrays

    def _build_arrays(self) -> Arrays:
        each = [channel.table() for channel in self.channels.values()]
        tables = np.zeros((len(each), *np.max([table.shape for table in each], axis=0)))
        for padded, table in zip(tables, each, strict=True):
            padded[: table.shape[0], : table.shape[1]] = table
        transition = np.array(self.transition)
        return Arrays(np.array(self.start), transition, log(transition), tables)

    def replace(self, **fields: Any) -> Self:
        """A validated copy with some fields changed."""
        return self.model_validate(dict(self) | fields)

    def reordered(self, order: Iterable[int]) -> Self:
        """The same model with state `order[i]` in place i. Names move with their states."""
        order = list(order)
        channels = {
            name: Channel(
                symbols=channel.symbols,
                weights=[channel.weights[i] for i in order],
                densities={s: [each[i] for i in order] for s, each in channel.densities.items()},
            )
            for name, channel in self.channels.items()
        }
        return self.replace(
            states=[self.states[i] for i in order],
            start=[self.start[i] for i in order],
            transition=[[self.transition[i][j] for j in order] for i in order],
            channels=channels,
        )


def _form(density: Density) -> tuple[str, int, int]:
    components = len(density.components) if isinstance(density, GaussianMixture) else 1
    return density.family, density.dimension, components


def _free(rows: Iterable[Vector]) -> int:
    return sum(sum(p > 0 for p in row) - 1 for row in rows)


def _check_distinct(names: Sequence[str], noun: str) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"the {noun} {name!r} is listed {count} times")
