"""Rules on an event's fields, as settings write them and as a batch is tested against them."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from stream_hmm.arrays import Bools, Ints
from stream_hmm.stream.events import Events, fold
from stream_hmm.stream.schema import Flag, Number, Text
from stream_hmm.stream.settings import Section


def listed(value: Any) -> Any:
    """One item stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


class Range(Section):
    at_least: float | None = None
    below: float | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.at_least is not None and self.below is not None and self.at_least >= self.below:
            raise ValueError("no number is in this range")
        return self


Name = Annotated[str, Field(min_length=1, max_length=200, coerce_numbers_to_str=True)]
Names = Annotated[tuple[Name, ...], BeforeValidator(listed), Field(min_length=1)]


def _kind(value: Any) -> str:
    """Which member of a union a value is meant as, so that an error speaks of that one alone."""
    if isinstance(value, dict | Range):
        return "table"
    return (
        "flag"
        if isinstance(value, bool)
        else "number"
        if isinstance(value, int | float)
        else "words"
    )


Condition = Annotated[
    Annotated[Range, Tag("table")]
    | Annotated[Names, Tag("words")]
    | Annotated[bool, Tag("flag")]
    | Annotated[float, Tag("number")],
    Discriminator(_kind),
]
Rule = Annotated[dict[Name, Condition], Field(min_length=1)]
"""By field: `{at_least, below}`, a word or list of words, true or false, or a number."""
_Way = Annotated[
    Annotated[Rule, Tag("rule")] | Annotated[Name, Tag("name")],
    Discriminator(lambda way: "rule" if isinstance(way, dict) else "name"),
]
Ways = Annotated[tuple[_Way, ...], BeforeValidator(listed)]
"""The log's own names for an action, and the rules under which an event is that action."""


def field_type(condition: Condition) -> Any:
    """The type, for an event's schema, of a field that is tested against `condition`."""
    if isinstance(condition, bool):
        return Flag
    return Text if isinstance(condition, tuple) else Number


class Rules:
    """Finds the first rule, of one or more, whose conditions all hold."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        examples = {field: condition for rule in rules for field, condition in rule.items()}
        self._tests = [
            (_Words if isinstance(example, tuple) else _Numbers)(
                field, [r.get(field) for r in rules]
            )
            for field, example in examples.items()
        ]

    def first(self, events: Events) -> Ints:
        """For each event, that rule's place, or -1."""
        holds = np.logical_and.reduce([test.holds(events) for test in self._tests])
        return np.where(holds.any(axis=1), holds.argmax(axis=1), -1)


class _Words:
    """Each rule's condition, if any, on one field of words."""

    def __init__(self, field: str, conditions: Sequence[Any]) -> None:
        self._field = field
        wanted = [{fold(word) for word in condition or ()} for condition in conditions]
        words = sorted(set().union(*wanted))
        self._codes = {word: code for code, word in enumerate(words)}
        # The last row is that of any other word, whose code is -1.
        self._holds = np.array([[not w or word in w for w in wanted] for word in [*words, None]])

    def holds(self, events: Events) -> Bools:
        return self._holds[events.codes(self._field, self._codes)]


class _Numbers:
    """Each rule's condition, if any, on one field of numbers or flags."""

    def __init__(self, field: str, conditions: Sequence[Any]) -> None:
        self._field = field
        self._free = np.array([condition is None for condition in conditions])
        self._low, self._high = np.array([_bounds(condition or 0) for condition in conditions]).T

    def holds(self, events: Events) -> Bools:
        values = events.numbers(self._field)[:, None]
        return np.asarray(self._free | ((self._low <= values) & (values < self._high)))


def _bounds(condition: Range | float) -> tuple[float, float]:
    if not isinstance(condition, Range):
        return float(condition), np.nextafter(float(condition), np.inf)
    low, high = condition.at_least, condition.below
    return -np.inf if low is None else low, np.inf if high is None else high
