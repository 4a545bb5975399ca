"""A custom monitor's model: one HMM, or one for each class."""

from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from stream_hmm.arrays import Floats
from stream_hmm.custom.settings import CustomSettings, Family, Reading
from stream_hmm.hmm import HMM
from stream_hmm.stored import ModelFile
from stream_hmm.stream.settings import Section

ACTION = "action"
"""The first channel, of symbols and their durations. Any other is a numeric field."""


class ClassModel(Section):
    share: float = Field(gt=0, le=1)
    """The class's probability before anything is observed."""
    hmm: HMM


class Stacked(NamedTuple):
    """The classes' arrays, each along a first axis."""

    log_share: Floats
    start: Floats
    transition: Floats
    tables: Floats
    follows: Floats
    """(classes, states, symbols): the probability of the next symbol, from the present state."""


class CustomModel(ModelFile):
    monitor: Literal["custom"] = "custom"
    format_version: Literal[1] = 1
    reading: Reading = Reading()
    hmm: HMM | None = None
    classes: dict[str, ClassModel] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.hmm is None) != (len(self.classes) >= 2) or len(self.classes) == 1:
            raise ValueError("give either `hmm`, or two or more `classes`")
        for hmm in self.hmms.values():
            (first, action), *numeric = hmm.channels.items()
            if first != ACTION or action.dimension > 1:
                raise ValueError(f"the first channel must be {ACTION!r}: symbols and durations")
            if any(len(c.symbols) > 1 or c.dimension != 1 for _, c in numeric):
                raise ValueError(f"each channel after {ACTION!r} must hold one number")
        if len({_form(hmm) for hmm in self.hmms.values()}) > 1:
            raise ValueError("the classes must agree in their size, symbols and channels")
        return self

    @property
    def hmms(self) -> dict[str, HMM]:
        """By class; without classes, the one model under an empty name."""
        return {"": self.hmm} if self.hmm else {name: c.hmm for name, c in self.classes.items()}

    @property
    def shares(self) -> Floats:
        shares = np.array([c.share for c in self.classes.values()] or [1.0])
        return np.asarray(shares / shares.sum())

    @property
    def symbols(self) -> tuple[str, ...]:
        return self._first.channels[ACTION].symbols

    @property
    def numbers(self) -> tuple[str, ...]:
        return tuple(self._first.channels)[1:]

    @property
    def has_durations(self) -> bool:
        return bool(self._first.channels[ACTION].densities)

    @property
    def _first(self) -> HMM:
        return next(iter(self.hmms.values()))

    def default_settings(self) -> CustomSettings:
        """Settings for events that give their symbol as `action`."""
        any_number: Family = "gaussian"
        return CustomSettings(numbers=dict.fromkeys(self.numbers, any_number))

    def __eq__(self, other: object) -> bool:
        """By content alone, as the cached arrays cannot be compared."""
        return isinstance(other, CustomModel) and self.fingerprint == other.fingerprint

    @cached_property
    def stacked(self) -> Stacked:
        arrays = [hmm.arrays() for hmm in self.hmms.values()]
        transition = np.array([a.transition for a in arrays])
        emission = np.array([hmm.channels[ACTION].weights for hmm in self.hmms.values()])
        return Stacked(
            log_share=np.log(self.shares),
            start=np.array([a.start for a in arrays]),
            transition=transition,
            tables=np.array([a.tables for a in arrays]),
            follows=np.einsum("kij,kjs->kis", transition, emission),
        )


def _form(hmm: HMM) -> tuple[object, ...]:
    return hmm.arrays().tables.shape, tuple(hmm.channels), hmm.channels[ACTION].symbols
