"""The analyses of one set of sessions: choose a size, refit, and examine the model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from stream_hmm.config.study import StudySettings
from stream_hmm.custom.evaluation import score_tables, split, try_model
from stream_hmm.custom.model import CustomModel
from stream_hmm.custom.sequences import Sequences
from stream_hmm.custom.settings import CustomSettings
from stream_hmm.custom.training import by_class, counter, fit_model, restarts_of
from stream_hmm.errors import InputError
from stream_hmm.hmm import HMM
from stream_hmm.stream.report import Progress, Table
from stream_hmm.studies.description import hmm_tables
from stream_hmm.studies.diagram import FAINTEST, draw
from stream_hmm.studies.durations import duration_exhibit
from stream_hmm.studies.exhibits import Exhibit, Part
from stream_hmm.studies.sizes import choose, size_exhibit, sweep
from stream_hmm.studies.transitions import (
    count_transitions,
    difference_exhibit,
    link_exhibit,
    session_exhibit,
)

_DIAGRAM = (
    "Circles are hidden states, arrows are transitions, and each box holds what its state emits. "
    f"Probabilities under {FAINTEST} are not drawn, but for the likeliest way into a state."
)


@dataclass(frozen=True)
class Analysis:
    events: pl.DataFrame
    settings: CustomSettings
    study: StudySettings
    outcomes: list[str]
    progress: Progress

    def of(self, name: str, sequences: Sequences) -> Part:
        held_out = sequences.participants.is_in(self.study.test_users).to_numpy()
        if held_out.all():
            raise InputError("study.test_users leaves no session to fit to")
        training, test = split(sequences, held_out)
        sizes = sweep(training, self.settings, self.study, self.progress)
        best = choose(sizes, self.study.criterion)
        exhibits = [size_exhibit(sizes, self.study.criterion, len(training))]
        fitted = best.fitted
        if len(test):
            exhibits += self._scores(fitted.model, training, test)
            advance = counter(self.progress, "Refitting", restarts_of(sequences, best.settings))
            fitted = fit_model(sequences, best.settings, advance)
        for label, part in by_class(sequences).items():
            found = self._examine(fitted.model.hmms[label], part)
            exhibits += [_of_class(exhibit, label) if label else exhibit for exhibit in found]
        data = (
            f"{len(sequences.codes):,} observations in {len(sequences):,} sessions of "
            f"{sequences.participants.n_unique():,} participants or teams."
        )
        return Part(name, fitted.model, exhibits, [data, *fitted.notes()])

    def _scores(self, model: CustomModel, training: Sequences, test: Sequences) -> list[Exhibit]:
        tables = score_tables([try_model(model, self.settings, self.events, training, test)])
        method = (
            f"On {', '.join(self.study.test_users)}, by a model whose size and restart were "
            "chosen without them."
        )
        return [
            Exhibit(f"test {name}", table, method, _test_findings(name, table))
            for name, table in tables.items()
        ]

    def _examine(self, hmm: HMM, sequences: Sequences) -> Iterator[Exhibit]:
        study, tables = self.study, hmm_tables(hmm)
        states = (f"The states are {', '.join(hmm.states)}.",)
        yield Exhibit("emissions", tables.pop("emissions"), _DIAGRAM, states, draw({"": hmm}))
        yield from (Exhibit(name, table) for name, table in tables.items())
        if self.settings.duration:
            yield duration_exhibit(hmm, sequences, study.alpha)
        transitions = count_transitions(hmm, sequences)
        for field in study.compare:
            yield difference_exhibit(transitions, field, study.alpha)
        if self.outcomes:
            yield link_exhibit(transitions, self.outcomes, study.compare, study.alpha)
        yield session_exhibit(transitions, [*study.compare, *self.outcomes])


def _test_findings(name: str, table: Table) -> tuple[str, ...]:
    if name == "accuracy":
        subject, row = "class of a whole session", table.rows[-1]
        ours, trivial = row["accuracy"], row["accuracy_of_commonest"]
    elif name == "next_action" and table.rows[0]["predictions"]:
        subject, ours, trivial = (
            "next symbol",
            table.rows[0]["accuracy"],
            table.rows[-1]["accuracy"],
        )
    else:
        return ()
    return (f"Test accuracy for the {subject}: {ours:.1%}, and {trivial:.1%} for the commonest.",)


def _of_class(exhibit: Exhibit, label: str) -> Exhibit:
    return replace(
        exhibit,
        name=f"{exhibit.name} {label}",
        table=Table(f"{exhibit.table.title}: {label}", exhibit.table.rows),
        findings=tuple(f"{label}: {finding}" for finding in exhibit.findings),
    )
