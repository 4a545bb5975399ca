"""The shape of the model that the settings ask for, and the names of its fitted states."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from stream_hmm import hmm as core
from stream_hmm.arrays import Bools, Floats, Ints
from stream_hmm.custom.model import ACTION
from stream_hmm.custom.sequences import Sequences
from stream_hmm.custom.settings import CustomSettings, Family
from stream_hmm.errors import InputError
from stream_hmm.hmm import HMM

_DENSITIES: dict[Family, core.Density] = {
    "exponential": core.Exponential(),
    "gamma": core.Gamma(),
    "lognormal": core.LogNormal(),
    "gaussian": core.Gaussian(),
}
_NAMED_SHARE = 0.5  # A symbol enters a state's name with this share of the likeliest one's chance.
_MOST_NAMED = 3


def template_of(settings: CustomSettings, symbols: Sequence[str]) -> HMM:
    """The model to fit, with zeros wherever the settings rule something out."""
    transition, start = _chain(settings)
    duration = _DENSITIES[settings.duration] if settings.duration else None
    channels = {ACTION: core.Spaces(symbols, duration, _emissions(settings, symbols))}
    channels |= {n: core.Spaces(density=_DENSITIES[f]) for n, f in settings.numbers.items()}
    states = list(settings.named_states) or settings.n_states
    return core.template(states, channels, transition=transition, start=start)


def _phase_sizes(settings: CustomSettings) -> list[int]:
    phases = {"ergodic": 1, "semi-bakis": settings.phases, "left-to-right": settings.n_states}
    parts = np.array_split(np.arange(settings.n_states), phases[settings.topology])
    return [len(part) for part in parts if len(part)]


def _chain(settings: CustomSettings) -> tuple[Bools, Bools]:
    sizes = _phase_sizes(settings)
    allowed = core.semi_bakis(sizes, None if settings.topology == "left-to-right" else 1)
    names = list(settings.named_states)
    for row, (name, state) in enumerate(settings.named_states.items()):
        if state.next:
            allowed[row] &= np.isin(names, state.next)
            if not allowed[row].any():
                raise InputError(f"states.{name}.next: {settings.topology} allows none of these")
    return allowed, np.arange(settings.n_states) < sizes[0]


def _emissions(settings: CustomSettings, symbols: Sequence[str]) -> Bools:
    allowed = np.ones((settings.n_states, len(symbols)), dtype=bool)
    for row, (name, state) in enumerate(settings.named_states.items()):
        if unknown := [symbol for symbol in state.emits or () if symbol not in symbols]:
            raise InputError(f"states.{name}.emits: {unknown[0]!r} is not one of the symbols")
        allowed[row] = np.isin(symbols, state.emits or symbols)
    return allowed


def with_settled_states(fitted: HMM, settings: CustomSettings, sequences: Sequences) -> HMM:
    """Put each phase's states in an order that survives a refit.

    States with bare names are ordered by how early in a session they occur. States without names
    are ordered by their likeliest symbol, and named from their emissions.
    """
    if any(state.emits or state.next for state in settings.named_states.values()):
        return fitted
    sizes = _phase_sizes(settings)
    phase = np.repeat(np.arange(len(sizes)), sizes)
    if settings.named_states:
        order = np.lexsort((_mean_position(fitted, sequences), phase))
        return fitted.reordered(order.tolist()).replace(states=fitted.states)
    emission = np.array(fitted.channels[ACTION].weights)
    order = np.lexsort((-emission.max(axis=1), emission.argmax(axis=1), phase))
    names = _names(emission[order], sequences.symbols, phase)
    return fitted.reordered(order.tolist()).replace(states=names)


def _mean_position(fitted: HMM, sequences: Sequences) -> Floats:
    occupancy = core.smooth(fitted, sequences.observations(fitted), sequences.lengths)
    along = (sequences.position + 0.5) / np.repeat(sequences.lengths, sequences.lengths)
    return np.asarray(along @ occupancy / np.maximum(occupancy.sum(axis=0), 1e-300))


def _names(emission: Floats, symbols: Sequence[str], phases: Ints) -> list[str]:
    names: list[str] = []
    for row, phase in zip(emission, phases, strict=True):
        main = np.argsort(-row, kind="stable")[:_MOST_NAMED]
        name = "+".join(symbols[s] for s in sorted(main) if row[s] >= _NAMED_SHARE * row.max())
        names.append(f"{name}@{phase + 1}" if phases.any() else name)
    uses, seen = Counter(names), Counter[str]()
    for place, name in enumerate(names):
        if uses[name] > 1:
            seen[name] += 1
            names[place] = f"{name} ({seen[name]})"
    return names
