"""Each session's own transition probabilities: how they differ, and what they go with."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_hmm.arrays import Bools, Floats, Ints
from stream_hmm.custom.sequences import Sequences
from stream_hmm.hmm import HMM, viterbi
from stream_hmm.stream.report import Cell, Table
from stream_hmm.studies import plots
from stream_hmm.studies.exhibits import Exhibit
from stream_hmm.studies.gee import LEAST_CLUSTERS, Effect, effect, with_holm

# Half of the paper's 0.05 in either task. It is asked of the mean, which does not favour a result.
_LEAST_MEAN = 0.025
_MOST_GROUPS = 12
_MOST_FINDINGS = 8


@dataclass(frozen=True)
class Transitions:
    """Counts along each session's likeliest path, (sessions, states, states)."""

    states: Sequence[str]
    counts: Ints
    sessions: pl.DataFrame
    cluster: Ints

    def shares(self, origin: int, target: int) -> Floats:
        """NaN for a session that never leaves `origin`."""
        left = self.counts[:, origin].sum(axis=1)
        return np.asarray(self.counts[:, origin, target] / np.where(left, left, np.nan))

    def common(self) -> dict[str, Floats]:
        """The shares of each transition that is neither rare nor all but certain."""
        found = {}
        for origin, target in np.argwhere(self.counts.sum(axis=0)).tolist():
            shares = self.shares(origin, target)
            if _LEAST_MEAN <= np.nanmean(shares) <= 1 - _LEAST_MEAN:
                found[f"{self.states[origin]} → {self.states[target]}"] = shares
        return found

    def clusters(self, rows: Bools) -> int:
        return len(np.unique(self.cluster[rows]))

    def groups(self, field: str) -> dict[str, Bools]:
        values = self.sessions[field]
        return {v: values.eq_missing(v).to_numpy() for v in sorted(values.drop_nulls().unique())}


def count_transitions(hmm: HMM, sequences: Sequences) -> Transitions:
    path = viterbi(hmm, sequences.observations(hmm), sequences.lengths).path
    later = np.flatnonzero(sequences.position > 0)
    counts = np.zeros((len(sequences), hmm.n_states, hmm.n_states), np.int64)
    np.add.at(counts, (sequences.session_of[later], path[later - 1], path[later]), 1)
    cluster = np.unique(sequences.participants, return_inverse=True)[1]
    return Transitions(hmm.states, counts, sequences.sessions, cluster)


def session_exhibit(transitions: Transitions, fields: Sequence[str]) -> Exhibit:
    sessions, states = transitions.sessions, transitions.states
    named = dict.fromkeys(["session_id", "team", "user", "task", *fields])
    known = [sessions[name] for name in named if name in sessions and sessions[name].count()]
    table = pl.DataFrame(known).with_columns(
        pl.Series(f"{states[i]} → {states[j]}", transitions.shares(i, j), nan_to_null=True)
        for i, j in np.argwhere(transitions.counts.sum(axis=0)).tolist()
    )
    method = (
        "One row for each participant's session. A transition's probability is counted along the "
        "likeliest path of states, and is empty where the session never leaves the first state."
    )
    return Exhibit("sessions", Table("Transitions by session", table.to_dicts()), method)


def difference_exhibit(transitions: Transitions, field: str, alpha: float) -> Exhibit:
    everyone = transitions.groups(field)
    groups = {
        v: rows for v, rows in everyone.items() if transitions.clusters(rows) >= LEAST_CLUSTERS
    }
    name, title = f"differences-{field}", f"Differences by {field}"
    if not 2 <= len(groups) <= _MOST_GROUPS:
        reason = (
            f"No comparison by {field}: it takes 2 to {_MOST_GROUPS} values with {LEAST_CLUSTERS} "
            f"or more participants or teams each, and there are {len(groups)}."
        )
        return Exhibit(name, Table(title, []), findings=(reason,))
    common = transitions.common()
    rows = _ranked([_difference(transitions, n, common[n], field, groups) for n in common], alpha)
    differing = [str(row["transition"]) for row in rows if row["significant"]]
    findings = [f"{_share(differing, rows)} transitions differ by {field}{_listed(differing)}"]
    if small := [value for value in everyone if value not in groups]:
        findings.append(f"Left out, with too few participants{_listed(small)}")
    method = (
        "The mean probability of each common transition in each group, and a GEE test of whether "
        "the means are equal, with sessions clustered by team or user. p_holm is corrected for the "
        "number of tests. A difference is the first group's mean less the second's."
    )
    figure = plots.differences(rows, [f"{field} {value}" for value in groups]) if rows else None
    return Exhibit(name, Table(title, rows), method, tuple(findings), figure)


def _difference(
    transitions: Transitions, name: str, shares: Floats, field: str, groups: dict[str, Bools]
) -> dict[str, Cell]:
    members = np.column_stack(list(groups.values())) & ~np.isnan(shares)[:, None]
    rows = members.any(axis=1)
    # The smallest group sets the degrees of freedom, which is on the safe side of Welch's.
    df = min(transitions.clusters(column) for column in members.T) - 1
    tested = members[rows, :-1].astype(float)
    found = effect(shares[rows], tested, np.ones((len(tested), 1)), transitions.cluster[rows], df)
    row: dict[str, Cell] = {"transition": name, "sessions": len(tested)}
    for value, column in zip(groups, members.T, strict=True):
        row[f"{field} {value}"] = float(shares[column].mean()) if column.any() else None
    if len(groups) == 2:
        row |= {"difference": found.estimate, "standard_error": found.standard_error}
    return row | {"p": found.p}


def link_exhibit(
    transitions: Transitions, outcomes: Sequence[str], controls: Sequence[str], alpha: float
) -> Exhibit:
    rows: list[dict[str, Cell]] = []
    common = transitions.common()
    for outcome in outcomes:
        values = transitions.sessions[outcome].to_numpy()
        for name, shares in common.items():
            known = ~np.isnan(values + shares)
            found = _link(transitions, values, shares, known, controls)
            row: dict[str, Cell] = {
                "outcome": outcome,
                "transition": name,
                "sessions": int(known.sum()),
            }
            rows.append(
                row
                | {"slope": found.estimate, "standard_error": found.standard_error, "p": found.p}
            )
    rows = _ranked(rows, alpha)
    linked = [_spelt(**row) for row in rows if row["significant"]]
    method = (
        "A GEE regression of each outcome on each common transition's probability"
        + (f", within each {' and '.join(controls)}" if controls else "")
        + ". p_holm is corrected for the number of tests. A link is a correlation, not a cause."
        + " wld is the weighted likelihood of discovery." * ("wld" in outcomes)
    )
    finding = f"{_share(linked, rows)} links to outcomes are significant{_listed(linked)}"
    return Exhibit("links", Table("Links to outcomes", rows), method, (finding,))


def _link(
    transitions: Transitions, values: Floats, shares: Floats, known: Bools, controls: Sequence[str]
) -> Effect:
    cells = transitions.sessions.select(pl.struct(controls or pl.repeat(0, pl.len())).rank("dense"))
    cell = cells.to_series().to_numpy()[known]
    others = (cell[:, None] == np.unique(cell)).astype(float)
    df = transitions.clusters(known) - 1 - others.shape[1]
    return effect(values[known], shares[known, None], others, transitions.cluster[known], df)


def _ranked(rows: list[dict[str, Cell]], alpha: float) -> list[dict[str, Cell]]:
    return sorted(with_holm(rows, alpha), key=lambda row: (row["p"] is None, row["p"] or 0))


def _spelt(outcome: Cell, transition: Cell, slope: Cell, **_: Cell) -> str:
    return f"{outcome} {'rises' if float(slope or 0) > 0 else 'falls'} with {transition}"


def _share(found: Sequence[str], rows: Sequence[dict[str, Cell]]) -> str:
    return f"{len(found)} of {sum(row['p'] is not None for row in rows)} tested"


def _listed(names: Sequence[str]) -> str:
    more = "; and more" if len(names) > _MOST_FINDINGS else ""
    return f": {'; '.join(names[:_MOST_FINDINGS])}{more}." if names else "."
