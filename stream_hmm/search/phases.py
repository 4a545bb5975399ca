"""Fitting the HMM: its phases, their names, and the number of its states."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from stream_hmm.arrays import Floats, Ints
from stream_hmm.hmm import HMM, Gaussian, fit, log_likelihood, viterbi
from stream_hmm.search.chain import Chain
from stream_hmm.search.events import MARK
from stream_hmm.search.filtering import Results, SessionFilter
from stream_hmm.search.model import Duration, SearchModel
from stream_hmm.search.observed import Observed
from stream_hmm.search.sessions import Sessions
from stream_hmm.search.state import P_PHASE
from stream_hmm.search.structure import Structure

_ITERATIONS, _TRIAL_ITERATIONS = 100, 12
_TOLERANCE = 1e-4
FOLDS = 3
CLEAR_EVIDENCE = 2.0


@dataclass(frozen=True)
class HeldOut:
    """How a structure does on users that it was not fitted to."""

    log_likelihood: float
    """For an action, on average."""
    phase_evidence: float
    """In standard errors over users: how clearly the wait follows the phase."""
    models: list[SearchModel]
    fold: Ints
    """For each row, the model that was fitted without its user."""


def fit_phases(structure: Structure, sessions: Sessions, restarts: int) -> tuple[SearchModel, bool]:
    """The best model of this structure, and whether Baum-Welch converged on it."""
    (symbols, durations), lengths = structure.sequences(sessions)
    observations = structure.observations(symbols, durations)
    starts = [structure.start(symbols, durations, restart) for restart in range(restarts)]
    refit = partial(
        fit,
        observations=observations,
        lengths=lengths,
        prior=starts[0][1],
        restarts=1,
        warm_start=True,
        tolerance=_TOLERANCE,
    )
    trials = [refit(hmm, iterations=_TRIAL_ITERATIONS) for hmm, _ in starts]
    best = refit(max(trials, key=lambda trial: trial.history[-1]).model, iterations=_ITERATIONS)
    phase = structure.states[0]
    unread = _unread_durations(structure, best.model, symbols, durations, lengths)
    longest = structure.settings.max_gap_s or np.nanmax(durations, initial=1)

    def named(names: list[str]) -> SearchModel:
        return SearchModel(
            phases=structure.settings.phases,
            state_phases=(*(names[i] for i in phase[:-1]), None),
            hmm=best.model.replace(states=structure.state_names(names)),
            unread_durations={name: own for name, own in zip(names, unread, strict=True) if own},
            max_gap_s=longest,
        )

    names = list(structure.settings.phases)
    ranks = (-Chain.of(named(names)).phase_waits()).argsort().argsort()
    return named([names[rank] for rank in ranks]), best.converged


def hold_out(structure: Structure, sessions: Sessions) -> HeldOut:
    fold = sessions.folds(FOLDS, structure.settings.seed)
    total, lateness, models = 0.0, np.zeros(len(sessions)), []
    for index in range(FOLDS):
        model, _ = fit_phases(structure, sessions.where(fold != index), restarts=1)
        models.append(model)
        unseen = sessions.where(fold == index)
        sequences, lengths = structure.sequences(unseen)
        total += log_likelihood(model.hmm, structure.observations(*sequences), lengths).sum()
        p_phase = filter_sessions(model, unseen.without_stated_durations()).numbers[P_PHASE:]
        lateness[fold == index] = np.arange(len(p_phase)) @ p_phase
    return HeldOut(total / len(sessions), _phase_evidence(sessions, lateness), models, fold)


def filter_sessions(model: SearchModel, sessions: Sessions) -> Results:
    """What the monitor's kernel makes of each action."""
    kernel = SessionFilter(model)
    lengths = sessions.lengths
    observed = Observed(
        np.arange(len(lengths)).repeat(lengths),
        sessions["age_s"],
        sessions.codes(model.actions),
        sessions["stated_s"],
        sessions["derived"],
    )
    filters = np.zeros((len(lengths), kernel.layout.filter_width))
    lasting = np.zeros(len(lengths), kernel.layout.lasting)
    return kernel.advance(observed, filters, lasting, keep_signals=True)


def _phase_evidence(sessions: Sessions, lateness: Floats) -> float:
    """A score test that, for the same action, a later phase goes with a shorter wait."""
    scored = ~np.isnan(sessions["wait_s"])
    action = sessions["action"][scored]

    def centred(values: Floats) -> Floats:
        means = np.bincount(action, values) / np.bincount(action).clip(1)
        return np.asarray(values - means[action])

    products = -centred(lateness[scored]) * centred(np.log1p(sessions["wait_s"][scored]))
    by_user = np.bincount(np.unique(sessions["user"][scored], return_inverse=True)[1], products)
    return float(by_user.mean() * np.sqrt(len(by_user)) / max(by_user.std(ddof=1), 1e-9))


def _unread_durations(
    structure: Structure, hmm: HMM, symbols: Ints, durations: Floats, lengths: Ints
) -> list[dict[str, Duration]]:
    """For each phase, the durations that the HMM has no density for."""
    settings = structure.settings
    unread: list[dict[str, Duration]] = [{} for _ in settings.phases]
    if settings.durations == "none":
        phase = structure.states[0][viterbi(hmm, symbols, lengths).path]
        for index, own in enumerate(unread):
            for code, symbol in enumerate(structure.symbols[:-1]):
                within = (symbols == code) & (phase == index)
                own[symbol] = structure.density(
                    durations[within if within.any() else symbols == code]
                )
    if settings.mark_duration_s is not None:
        for own in unread:
            own[MARK] = Gaussian(mean=settings.mark_duration_s, variance=1e-6)
    return unread
