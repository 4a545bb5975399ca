"""How well a custom model foresees the next symbol and tells classes apart, on unseen users."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from stream_hmm.arrays import Bools, Floats, Ints
from stream_hmm.custom.model import CustomModel
from stream_hmm.custom.monitor import CustomMonitor
from stream_hmm.custom.sequences import Sequences, read_sequences
from stream_hmm.custom.settings import CustomSettings
from stream_hmm.custom.training import counter, fit_model, restarts_of, usable
from stream_hmm.errors import InputError
from stream_hmm.stream.report import Cell, Progress, Report, Table, no_progress

_FOLDS = 5
_BATCH = 20_000
_LEAST_P = 5e-7  # Outputs round anything smaller to zero.
_EARLY = (1, 5, 10)
_PREDICTORS = ("model", "last symbol alone", "commonest symbol")


def evaluate(
    events: pl.DataFrame, settings: CustomSettings, progress: Progress = no_progress
) -> Report:
    sequences, notes = usable(read_sequences(events, settings))
    folds = sequences.folds(_FOLDS, settings.seed)
    advance = counter(progress, "Restarts", len(folds) * restarts_of(sequences, settings))
    trials = []
    for held_out in folds:
        training, test = split(sequences, held_out)
        model = fit_model(training, settings, advance).model
        trials.append(try_model(model, settings, events, training, test))
    notes.append(f"Every figure is on held-out users, in {len(folds)} folds.")
    return Report(score_tables(trials), notes)


def split(sequences: Sequences, held_out: Bools) -> tuple[Sequences, Sequences]:
    """The sessions to train on, which must have every class, and the held-out ones."""
    training, labels = sequences.take(~held_out), sequences.labels
    if len(labels) > 1 and (lost := sorted(set(labels) - set(training.labels))):
        raise InputError(f"too few users have the label {lost[0]!r} to hold some of them out")
    return training, sequences.take(held_out)


def try_model(
    model: CustomModel,
    settings: CustomSettings,
    events: pl.DataFrame,
    training: Sequences,
    test: Sequences,
) -> pl.DataFrame:
    """Replay the log. For each observation of `test`: what was foreseen, and what was so."""
    said = pl.concat(_replay(model, settings, events))[test.arrival]
    last = test.position == np.repeat(test.lengths - 1, test.lengths)
    following = np.roll(test.codes, -1)
    trial = {"position": test.position, "last": last}
    chances = (said["p_next"].struct.unnest().to_numpy(), *_baselines(training, test))
    for name, p in zip(_PREDICTORS, chances, strict=True):
        trial[f"{name} hit"] = p.argmax(axis=1) == following
        trial[f"{name} loss"] = -np.log(np.maximum(p[np.arange(len(p)), following], _LEAST_P))
    if not model.classes:
        return pl.DataFrame(trial)
    return pl.DataFrame(trial).with_columns(
        said["label"],
        said["p_label"],
        truth=test.sessions["label"].gather(test.session_of),
        commonest=pl.lit(training.sessions["label"].mode().min()),
    )


def _replay(
    model: CustomModel, settings: CustomSettings, events: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    monitor = CustomMonitor(model, settings.model_copy(update={"emit": "all"}))
    for batch in events.iter_slices(_BATCH):
        said = monitor.process_frame(batch).frame(
            "custom.score" if model.classes else "custom.estimate"
        )
        if len(said):
            yield said.select(pl.selectors.by_name("p_next", "label", "p_label", require_all=False))


def _baselines(training: Sequences, test: Sequences) -> tuple[Floats, Floats]:
    """The next symbol's probabilities from counts of pairs, and from counts of symbols."""
    pairs = np.full((len(training.symbols),) * 2, 0.01)
    later = np.flatnonzero(training.position > 0)
    np.add.at(pairs, (training.codes[later - 1], training.codes[later]), 1)
    alone = np.broadcast_to(pairs.sum(axis=0) / pairs.sum(), (len(test.codes), len(pairs)))
    return (pairs / pairs.sum(axis=1, keepdims=True))[test.codes], alone


def score_tables(folds: list[pl.DataFrame]) -> dict[str, Table]:
    """The figures of each fold's `try_model` together, each beside a trivial baseline."""
    trials = pl.concat(trial.with_columns(fold=fold) for fold, trial in enumerate(folds))
    followed = trials.filter(~pl.col("last"))
    rows = [
        followed.select(
            predictor=pl.lit(name),
            predictions=pl.len(),
            accuracy=pl.col(f"{name} hit").mean(),
            log_loss=pl.col(f"{name} loss").mean(),
        ).row(0, named=True)
        for name in _PREDICTORS
    ]
    tables = {"next_action": Table("The next symbol", rows)}
    if "truth" not in trials:
        return tables
    moments = {str(n): trials.filter(pl.col("position") == n - 1) for n in _EARLY}
    moments = {n: at for n, at in (moments | {"all": trials.filter("last")}).items() if len(at)}
    overall = [{"observations": n, **_accuracy(at)} for n, at in moments.items()]
    each = [{"observations": n, **row} for n, at in moments.items() for row in _class_scores(at)]
    return tables | {
        "accuracy": Table("The class, after so many observations", overall),
        "classes": Table("Each class, after so many observations", each),
    }


def _accuracy(trials: pl.DataFrame) -> dict[str, Cell]:
    return trials.select(
        sessions=pl.len(),
        accuracy=(pl.col("label") == pl.col("truth")).mean(),
        accuracy_of_commonest=(pl.col("commonest") == pl.col("truth")).mean(),
    ).row(0, named=True)


def _class_scores(trials: pl.DataFrame) -> Iterator[dict[str, Cell]]:
    for chances in trials["p_label"].struct.unnest():
        truth, said = ((trials[name] == chances.name).to_numpy() for name in ("truth", "label"))
        precision, recall, f1, _ = precision_recall_fscore_support(
            truth, said, average="binary", zero_division=0
        )
        share = float(truth.mean())
        yield {
            "label": chances.name,
            "sessions": int(truth.sum()),
            "precision": float(precision),
            "recall": float(recall),
            "f1": float(f1),
            "f1_of_always": 2 * share / (1 + share),
            "auc": _auc(truth, chances.to_numpy(), trials["fold"].to_numpy()),
        }


def _auc(truth: Bools, chances: Floats, fold: Ints) -> float | None:
    """Over the pairs within each fold, since different folds' models rank on different scales."""
    areas, pairs = [], []
    for rows in (fold == each for each in np.unique(fold)):
        if mixed := truth[rows].sum() * (~truth[rows]).sum():
            areas.append(roc_auc_score(truth[rows], chances[rows]))
            pairs.append(mixed)
    return float(np.average(areas, weights=pairs)) if pairs else None
