"""Fitting a custom model: one HMM to a log without labels, or one to each class."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_hmm import hmm as core
from stream_hmm.arrays import Floats
from stream_hmm.custom.model import ACTION, ClassModel, CustomModel
from stream_hmm.custom.sequences import Sequences, read_sequences
from stream_hmm.custom.settings import CustomSettings, Reading
from stream_hmm.custom.structure import template_of, with_settled_states
from stream_hmm.errors import InputError
from stream_hmm.stream.report import Cell, Progress, Report, Table, no_progress

Advance = Callable[[int], None]

# One pseudo-observation of the pooled values keeps a rare symbol's density in a state sane.
_PRIOR = core.Prior(density=1.0)
_MOST_CLASSES = 100


@dataclass(frozen=True)
class Fitted:
    """A model, with the sums over its classes' fits."""

    model: CustomModel
    log_likelihood: float
    n_parameters: int
    n_observations: float
    converged: bool
    n_degenerate: int

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(self.n_observations) * self.n_parameters - 2 * self.log_likelihood

    def notes(self) -> list[str]:
        notes = []
        if not self.converged:
            notes.append("The best restart stopped at `iterations`, before it had converged.")
        if self.n_degenerate:
            notes.append(f"{self.n_degenerate} restarts degenerated and were skipped.")
        return notes


def train(
    events: pl.DataFrame, settings: CustomSettings, progress: Progress = no_progress
) -> tuple[CustomModel, Report]:
    sequences, notes = usable(read_sequences(events, settings))
    advance = counter(progress, "Restarts", restarts_of(sequences, settings))
    fitted = fit_model(sequences, settings, advance)
    summary: dict[str, Cell] = {
        "sessions": len(sequences),
        "observations": len(sequences.codes),
        "symbols": len(sequences.symbols),
        "classes": len(fitted.model.classes),
        "states": settings.n_states,
        "log_likelihood": fitted.log_likelihood,
        "bic": fitted.bic,
    }
    return fitted.model, Report({"fit": Table("Fit", [summary])}, notes + fitted.notes())


def usable(sequences: Sequences) -> tuple[Sequences, list[str]]:
    """The sessions to fit, and notes on what was left out."""
    notes = []
    if sequences.counts.ignored:
        notes.append(f"Ignored events: {sequences.counts.describe_ignored()}.")
    seen = set(np.unique(sequences.codes).tolist())
    if unseen := [symbol for code, symbol in enumerate(sequences.symbols) if code not in seen]:
        notes.append(f"Never seen: {', '.join(unseen)}.")
    labels = sequences.labels
    if len(labels) > _MOST_CLASSES:
        raise InputError(f"the log has {len(labels):,} labels; the limit is {_MOST_CLASSES}")
    if len(labels) == 1:
        notes.append(f"The only label is {labels[0]!r}, so the model has no classes.")
    elif labels and (unlabelled := sequences.sessions["label"].null_count()):
        notes.append(f"Sessions left out for want of a label: {unlabelled:,}.")
        sequences = sequences.take(sequences.sessions["label"].is_not_null().to_numpy())
    return sequences, notes


def by_class(sequences: Sequences) -> dict[str, Sequences]:
    """Each class's sessions, under the names of `CustomModel.hmms`."""
    labels = sequences.labels
    if len(labels) < 2:
        return {"": sequences}
    return {label: sequences.having("label", label) for label in labels}


def restarts_of(sequences: Sequences, settings: CustomSettings) -> int:
    """How many restarts `fit_model` makes."""
    return settings.restarts * max(len(sequences.labels), 1)


def counter(progress: Progress, task: str, total: int) -> Advance:
    """A function that adds steps to a task's progress."""
    done = 0

    def advance(steps: int) -> None:
        nonlocal done
        done += steps
        progress(task, done, total)

    advance(0)
    return advance


def fit_model(sequences: Sequences, settings: CustomSettings, advance: Advance) -> Fitted:
    """Fit each class from many starts, and keep the likeliest."""
    template = template_of(settings, sequences.symbols)
    _check_fits(template, sequences, settings)
    parts = by_class(sequences)
    fits = {label: _fit(template, part, settings, advance) for label, part in parts.items()}
    hmms = {k: with_settled_states(fits[k].model, settings, parts[k]) for k in parts}
    reading = Reading(**settings.model_dump(include=set(Reading.model_fields)))
    if len(parts) == 1:
        model = CustomModel(reading=reading, hmm=hmms[""])
    else:
        sizes = {k: 1 if settings.equal_shares else parts[k].weights.sum() for k in parts}
        classes = {k: ClassModel(share=sizes[k] / sum(sizes.values()), hmm=hmms[k]) for k in parts}
        model = CustomModel(reading=reading, classes=classes)
    idle = _idle_parameters(template, sequences)
    return Fitted(
        model,
        log_likelihood=sum(fit.log_likelihood for fit in fits.values()),
        n_parameters=sum(fit.model.n_parameters - idle for fit in fits.values()),
        n_observations=sum(fit.n_observations for fit in fits.values()),
        converged=all(fit.converged for fit in fits.values()),
        n_degenerate=sum(fit.n_degenerate for fit in fits.values()),
    )


def _check_fits(template: core.HMM, sequences: Sequences, settings: CustomSettings) -> None:
    if absent := [name for name in settings.numbers if not sequences.events[name].count()]:
        raise InputError(f"custom.numbers: no event has the field {absent[0]!r}")
    if not settings.named_states:
        return
    running = core.forward(template, sequences.observations(template), sequences.lengths)
    if len(barred := np.flatnonzero(np.isneginf(running.log_likelihood))):
        at = int(barred[0])
        raise InputError(
            f"custom.states rule out {sequences.symbols[sequences.codes[at]]!r} as observation "
            f"{sequences.position[at] + 1} of session {sequences.events['session_id'][at]!r}"
        )


def _fit(
    template: core.HMM, part: Sequences, settings: CustomSettings, advance: Advance
) -> core.Fit:
    return core.fit(
        template,
        part.observations(template),
        part.lengths,
        weights=part.weights,
        prior=_PRIOR,
        restarts=settings.restarts,
        iterations=settings.iterations,
        seed=settings.seed,
        jobs=-1,
        progress=advance,
    )


def _idle_parameters(template: core.HMM, sequences: Sequences) -> int:
    """The parameters of symbols that the log never has, which must not count against a model."""
    channel = template.channels[ACTION]
    unseen = np.bincount(sequences.codes, minlength=len(channel.symbols)) == 0
    each = 1 + max(
        (densities[0].n_parameters for densities in channel.densities.values()), default=0
    )
    return each * int(np.count_nonzero(np.array(channel.weights)[:, unseen]))


def log_likelihoods(model: CustomModel, sequences: Sequences) -> Floats:
    """Each session's log-likelihood under each class, (sessions, classes)."""
    return np.column_stack(
        [
            core.log_likelihood(hmm, sequences.observations(hmm), sequences.lengths)
            for hmm in model.hmms.values()
        ]
    )
