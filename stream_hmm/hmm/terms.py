"""A channel as a flat sum of weighted terms (eq. 3.12 of the thesis), held in arrays.

A space is one term, or one for each component of its mixture. The arrays' first axis runs over
states; in training it runs over the states of several restarts at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from stream_hmm.hmm import emissions
from stream_hmm.hmm.densities import Component, Density, GaussianMixture
from stream_hmm.hmm.types import Floats

Parameters = dict[str, Floats]


@dataclass(frozen=True)
class Term:
    symbol: int
    weight: Floats
    family: type[Component] | None = None
    parameters: Parameters = field(default_factory=dict)

    @property
    def dimension(self) -> int:
        if self.family is None:
            return 0
        return self.parameters["mean"].shape[1] if "covariance" in self.parameters else 1

    def entry(self) -> emissions.Entry:
        """The term as `emissions.pack` takes it."""
        if self.family is None:
            return self.weight, emissions.NO_DENSITY, []
        return self.weight, self.family.kind, self.family.coefficients(**self.parameters)

    def density(self, state: int) -> Component:
        assert self.family is not None
        values = {name: array[state].tolist() for name, array in self.parameters.items()}
        return self.family.model_validate(values)


def terms_of_space(symbol: int, weight: Floats, densities: Sequence[Density]) -> list[Term]:
    """The terms of one space, from its weight and its density (if any) in each state."""
    if not densities:
        return [Term(symbol, weight)]
    mixtures = [density for density in densities if isinstance(density, GaussianMixture)]
    if not mixtures:
        return [
            _stack(symbol, weight, [d for d in densities if not isinstance(d, GaussianMixture)])
        ]
    shares = np.array([mixture.weights for mixture in mixtures]).T
    return [
        _stack(symbol, weight * share, [mixture.components[m] for mixture in mixtures])
        for m, share in enumerate(shares)
    ]


def _stack(symbol: int, weight: Floats, densities: Sequence[Component]) -> Term:
    family = type(densities[0])
    names = [name for name in family.model_fields if name != "family"]
    parameters = {name: np.array([getattr(d, name) for d in densities]) for name in names}
    return Term(symbol, weight, family, parameters)
