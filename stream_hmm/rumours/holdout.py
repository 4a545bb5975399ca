"""Training on some threads, and recording what the real monitor does with the others."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_hmm.arrays import Bools, Floats, Ints
from stream_hmm.errors import InputError
from stream_hmm.rumours.filtering import Filters
from stream_hmm.rumours.model import RumourModel
from stream_hmm.rumours.monitor import RumourMonitor, tables_of
from stream_hmm.rumours.reading import Reader
from stream_hmm.rumours.settings import SOURCE_KINDS, RumourSettings, RumourTraining
from stream_hmm.rumours.threads import Threads
from stream_hmm.rumours.training import FEWEST_THREADS, Trainer

_MOST_FOLDS = 10
_TRAINING_SHARE = 0.7


@dataclass(frozen=True)
class Trial:
    """One model and the threads that it never saw. The arrays have a row for every post."""

    tested: Bools
    model: RumourModel
    outputs: dict[str, pl.DataFrame]
    """What the monitor said of the tested threads, by type."""
    stance: Ints
    """As the model takes it, which may be as given."""
    read_stance: Ints
    """As read from the text."""
    log_odds: Floats
    """(posts, classifiers). The monitor shows a veracity only for threads that it flags."""
    ablations: dict[str, tuple[Floats, float]]
    """The log-odds of simpler detectors, each with its balanced threshold."""


def choose_tests(threads: Threads, hold_out: str | None) -> tuple[list[Bools], str]:
    """The threads of each test, and a sentence that says how they were chosen."""
    splits = set(threads.labels["split"].drop_nulls())
    published = next((name for name in ("test", "dev") if name in splits), None)
    if published and len(splits) > 1 and hold_out in (None, "split"):
        tested = threads.labels["split"].eq_missing(published).to_numpy()
        return [tested], f"Tested on the {published} split, after training on the rest."
    folds = threads.event_folds(np.ones(len(threads), bool), _MOST_FOLDS)
    tests = [folds == fold for fold in np.unique(folds)]
    if (
        len(tests) > 1
        and hold_out in (None, "event")
        and all(_trainable(threads, ~t) for t in tests)
    ):
        grouped = threads.event.max() >= _MOST_FOLDS
        left_out = f"the events in {_MOST_FOLDS} groups" if grouped else "each event"
        return tests, f"Left out {left_out} in turn, and tested on it after training on the rest."
    if hold_out in ("split", "event"):
        raise InputError(f"the posts' {hold_out} labels leave nothing to hold out and train on")
    return [np.arange(len(threads)) >= int(_TRAINING_SHARE * len(threads))], (
        f"Split by time, not by event: trained on the first {_TRAINING_SHARE:.0%} of threads and "
        "tested on the rest. Topics recur across that line, so expect less on a new event."
    )


def _trainable(threads: Threads, used: Bools) -> bool:
    classes = np.unique(threads.is_rumour)
    return all((threads.is_rumour[used] == each).sum() >= FEWEST_THREADS for each in classes)


def run_trial(threads: Threads, tested: Bools, settings: RumourSettings) -> Trial:
    trainer = Trainer(threads, ~tested, settings)
    model = trainer.model()
    monitor = RumourMonitor(model, settings.model_copy(update={"emit": "all", "keep_text": False}))
    posts = threads.events.filter(tested[threads.thread])
    said = monitor.process_frame(posts.select(settings.event_schema().dtypes(labels=False).keys()))
    outputs = {name: said.frame(f"rumour.{name}") for name in ("score", "flag", "veracity")}

    reader, filters = tables_of(model)
    readings = reader.read(threads.features, settings.use_given_stance)
    ablations = {}
    for name, training in _ablations(settings.training) if trainer.detects else ():
        detector = trainer.detector(training)
        read = Reader(model.stance, [detector.heads]).read(
            threads.features, settings.use_given_stance
        )
        scores = Filters([detector.filter]).run(threads.steps, read)
        ablations[name] = (scores.log_odds[:, 0], detector.balanced.log_odds)
    return Trial(
        tested=tested,
        model=model,
        outputs=outputs,
        stance=readings.stance,
        read_stance=reader.read(threads.features, use_given_stance=False).stance,
        log_odds=filters.run(threads.steps, readings).log_odds,
        ablations=ablations,
    )


def _ablations(training: RumourTraining) -> Iterator[tuple[str, RumourTraining]]:
    evidence = training.evidence
    variants = {
        "source post only, no HMM": ([kind for kind in evidence if kind in SOURCE_KINDS], 1),
        "one state in each HMM": (list(evidence), 1),
        "HMM only, no source post": (
            [k for k in evidence if k not in SOURCE_KINDS],
            training.states,
        ),
    }
    for name, (kinds, states) in variants.items():
        variant = training.model_copy(update={"evidence": tuple(kinds), "states": states})
        if kinds and variant != training:
            yield name, variant
