"""How many states: a sweep over sizes, each fitted from many starts."""

from dataclasses import dataclass

import numpy as np

from stream_hmm.arrays import Bools, Floats
from stream_hmm.config.study import Criterion, StudySettings
from stream_hmm.custom.evaluation import split
from stream_hmm.custom.sequences import Sequences
from stream_hmm.custom.settings import CustomSettings
from stream_hmm.custom.training import Advance, Fitted, counter, fit_model, restarts_of
from stream_hmm.hmm import log_likelihood
from stream_hmm.stream.report import Cell, Progress, Table
from stream_hmm.studies import plots
from stream_hmm.studies.exhibits import Exhibit

_CRITERIA = {"bic": "BIC", "aic": "AIC", "held-out": "Held-out likelihood"}


@dataclass(frozen=True)
class Size:
    settings: CustomSettings
    fitted: Fitted
    """On all the sessions of the sweep."""
    held_out: Floats
    """The log-likelihood of each fold under a model of the others; empty for BIC and AIC."""

    def loss(self, criterion: Criterion) -> float:
        if criterion == "held-out":
            return -float(self.held_out.sum())
        return self.fitted.bic if criterion == "bic" else self.fitted.aic


def sweep(
    sequences: Sequences, settings: CustomSettings, study: StudySettings, progress: Progress
) -> list[Size]:
    """Fit every size. States that the settings name are one size."""
    counts = range(study.min_states, study.max_states + 1)
    candidates = [settings.model_copy(update={"states": count}) for count in counts]
    candidates = [settings] if settings.named_states else candidates
    folds = sequences.folds(study.folds, settings.seed) if study.criterion == "held-out" else []
    total = len(candidates) * (1 + len(folds)) * restarts_of(sequences, settings)
    advance = counter(progress, "Restarts", total)
    return [
        Size(
            candidate,
            fit_model(sequences, candidate, advance),
            np.array([_held_out(sequences, fold, candidate, advance) for fold in folds]),
        )
        for candidate in candidates
    ]


def _held_out(
    sequences: Sequences, fold: Bools, settings: CustomSettings, advance: Advance
) -> float:
    """The restart is chosen on the training sessions alone."""
    training, _ = split(sequences, fold)
    total = 0.0
    for label, hmm in fit_model(training, settings, advance).model.hmms.items():
        test = sequences.take(fold).having("label", label) if label else sequences.take(fold)
        total += float(log_likelihood(hmm, test.observations(hmm), test.lengths) @ test.weights)
    return total


def choose(sizes: list[Size], criterion: Criterion) -> Size:
    return min(sizes, key=lambda size: size.loss(criterion))


def size_exhibit(sizes: list[Size], criterion: Criterion, sessions: int) -> Exhibit:
    best = choose(sizes, criterion)
    rows = [_row(size, best, sessions) for size in sizes]
    count = best.settings.n_states
    findings = [f"{_CRITERIA[criterion]} chooses {count} states."] if len(sizes) > 1 else []
    if len(sizes) > 1 and best is sizes[-1]:
        findings.append("That is the largest size tried, so a larger one may be better still.")
    method = (
        f"Each size is the best of {best.settings.restarts:,} random starts. "
        "Lower BIC and AIC are better."
    )
    if criterion == "held-out":
        near = next(size for size in sizes if np.subtract(*_shortfall(size, best)) <= 0)
        if near is not best:
            findings.append(f"{near.settings.n_states} states come within one standard error.")
        method += (
            " held_out is the mean log-likelihood of a session under a model fitted without its "
            f"participant ({len(best.held_out)} folds); higher is better. The standard error is "
            "that of the difference from the best size."
        )
    figure = plots.sizes(rows, count) if len(sizes) > 1 else None
    return Exhibit("sizes", Table("Model size", rows), method, tuple(findings), figure)


def _shortfall(size: Size, best: Size) -> tuple[float, float]:
    """How far a size's held-out total is behind the best, and the standard error of that."""
    behind = best.held_out - size.held_out
    return float(behind.sum()), float(behind.std(ddof=1) * np.sqrt(len(behind)))


def _row(size: Size, best: Size, sessions: int) -> dict[str, Cell]:
    fitted = size.fitted
    row: dict[str, Cell] = {
        "states": size.settings.n_states,
        "parameters": fitted.n_parameters,
        "log_likelihood": fitted.log_likelihood,
        "aic": fitted.aic,
        "bic": fitted.bic,
    }
    if len(size.held_out):
        row["held_out"] = float(size.held_out.sum()) / sessions
        row["standard_error"] = _shortfall(size, best)[1] / sessions
    return row | {"converged": fitted.converged, "chosen": size is best}
