"""Changes to a model, and what they do to the expected time until a symbol comes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_hmm.arrays import Bools
from stream_hmm.custom.model import ACTION, CustomModel
from stream_hmm.errors import InputError
from stream_hmm.hmm import HMM, Exponential, Gamma, Gaussian, LogNormal
from stream_hmm.hmm.passage import first_passage
from stream_hmm.search.chain import expected_waits
from stream_hmm.search.events import MARK
from stream_hmm.search.model import SearchModel
from stream_hmm.stored import ModelFile
from stream_hmm.stream.report import Cell, Table

Phases = Sequence[str | None]


@dataclass(frozen=True)
class Changes:
    """A name is that of a state, a phase or a symbol."""

    transitions: Sequence[tuple[str, str, float]] = ()
    """From, to, and the new probability. The other ways on keep their proportions."""
    durations: Sequence[tuple[str, float]] = ()
    """What takes longer or shorter, and by what factor."""

    def __bool__(self) -> bool:
        return bool(self.transitions or self.durations)


def changed(model: ModelFile, changes: Changes) -> ModelFile:
    if isinstance(model, SearchModel):
        unread = {phase: dict(each) for phase, each in model.unread_durations.items()}
        for name, factor in changes.durations:
            for phase, each in unread.items():
                each |= {a: _stretched(d, factor) for a, d in each.items() if name in (a, phase)}
        hmm = _changed(model.hmm, changes, model.state_phases)
        return model.replace(hmm=hmm, unread_durations=unread)
    if not isinstance(model, CustomModel):
        raise InputError("what-if takes a search or custom model: threads have no mark to wait for")
    if changes.durations and not model.has_durations:
        raise InputError("--duration: this model has no durations")
    hmms = {name: _changed(hmm, changes, ()) for name, hmm in model.hmms.items()}
    classes = {name: c.model_copy(update={"hmm": hmms[name]}) for name, c in model.classes.items()}
    return CustomModel(reading=model.reading, hmm=model.hmm and hmms[""], classes=classes)


def _changed(hmm: HMM, changes: Changes, phases: Phases) -> HMM:
    for origin, target, p in changes.transitions:
        hmm = _redirected(hmm, _states(hmm, origin, phases), _states(hmm, target, phases), p)
    for name, factor in changes.durations:
        channel = hmm.channels[ACTION]
        by_symbol = name in channel.symbols
        states = np.ones(hmm.n_states, bool) if by_symbol else _states(hmm, name, phases)
        densities = {
            symbol: tuple(
                _stretched(density, factor)
                if chosen and (symbol == name or not by_symbol)
                else density
                for density, chosen in zip(each, states, strict=True)
            )
            for symbol, each in channel.densities.items()
        }
        channel = channel.model_copy(update={"densities": densities})
        hmm = hmm.replace(channels=hmm.channels | {ACTION: channel})
    return hmm


def _states(hmm: HMM, name: str, phases: Phases) -> Bools:
    """The state of that name, or the states of that phase, or those that mostly emit it."""
    channel = hmm.channels[ACTION]
    likeliest = [channel.symbols[code] for code in np.argmax(channel.weights, axis=1)]
    for names in (hmm.states, phases, likeliest):
        if name in names:
            return np.array([each == name for each in names])
    known = dict.fromkeys(filter(None, [*likeliest, *phases, *hmm.states]))
    raise InputError(f"{name!r} names no state. The names are: {', '.join(known)}")


def _redirected(hmm: HMM, origins: Bools, targets: Bools, p: float) -> HMM:
    transition = np.array(hmm.transition)
    if targets.all():
        raise InputError("--transition: that target is every state, so its probability is 1")
    # Where the model has no such move, go where it would be two steps later, or else anywhere.
    shape = transition + 1e-12 * (transition @ transition + 1e-12)
    for columns, total in ((targets, p), (~targets, 1 - p)):
        block = np.ix_(origins, columns)
        known = transition[block].sum(axis=1, keepdims=True) > 0
        weights = np.where(known, transition[block], shape[block])
        transition[block] = total * weights / weights.sum(axis=1, keepdims=True)
    return hmm.replace(transition=transition)


def _stretched(density: Any, factor: float) -> Any:
    if isinstance(density, Exponential | Gamma):
        return density.model_copy(update={"rate": density.rate / factor})
    if isinstance(density, LogNormal):
        return density.model_copy(update={"mu": density.mu + math.log(factor)})
    if isinstance(density, Gaussian):
        return Gaussian(mean=density.mean * factor, variance=density.variance * factor**2)
    parts = tuple(_stretched(part, factor) for part in density.components)
    return density.model_copy(update={"components": parts})


def compare_waits(before: ModelFile, after: ModelFile, until: str | None) -> Table:
    """The mean wait for `until`, by default a mark, given that one comes."""
    until = until or MARK
    old, new = _waits(before, until), _waits(after, until)
    rows: list[dict[str, Cell]] = []
    for start, was in old.items():
        pair = {"before": was, "after": new[start], "change": new[start] - was}
        rows.append(
            {"from": start}
            | {k: round(v, 3) + 0.0 if math.isfinite(v) else None for k, v in pair.items()}
        )
    timed = not isinstance(before, CustomModel) or before.has_durations
    return Table(f"Expected {'seconds' if timed else 'steps'} to the next {until}", rows)


def _waits(model: ModelFile, until: str) -> dict[str, float]:
    if isinstance(model, SearchModel) and until == MARK:
        return expected_waits(model)
    symbols = model.symbols if isinstance(model, CustomModel) else (MARK,)
    if not isinstance(model, CustomModel) or until not in symbols:
        raise InputError(f"say what to wait for with --until: one of {', '.join(symbols)}")
    return {
        f"{label}: {start}" if label else start: wait
        for label, hmm in model.hmms.items()
        for start, wait in _waits_by_state(hmm, until).items()
    }


def _waits_by_state(hmm: HMM, until: str) -> dict[str, float]:
    """Each state is split in two: one that emits `until`, and one that emits anything else."""
    channel = hmm.channels[ACTION]
    seconds = np.full(np.shape(channel.weights), float(not channel.densities))
    for symbol, densities in channel.densities.items():
        seconds[:, channel.symbols.index(symbol)] = [density.mean for density in densities]
    wanted = np.equal(channel.symbols, until)
    halves = np.array([channel.weights * wanted, channel.weights * ~wanted])
    chance = halves.sum(axis=2)
    lasts = (halves * seconds).sum(axis=2) / np.where(chance > 0, chance, 1)
    moves = np.tile(hmm.transition, (2, 2)) * chance.ravel()
    passage = first_passage(moves, lasts.ravel(), np.arange(chance.size) < hmm.n_states)
    arrives = chance * passage.probability.reshape(2, -1)
    waited = arrives * np.nan_to_num(passage.mean).reshape(2, -1)
    entries = np.vstack([hmm.start, np.eye(hmm.n_states)])
    with np.errstate(invalid="ignore"):
        means = (entries @ waited.sum(axis=0)) / (entries @ arrives.sum(axis=0))
    return dict(zip(("(start)", *hmm.states), means.tolist(), strict=True))
