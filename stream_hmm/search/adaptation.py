"""Fitting the adaptation by which estimates follow a searcher's own pace.

Each outcome is regressed on the HMM's estimate and the signals. The estimates come from models
that never saw the user, and with no evidence the regression falls back to each action's own
quantiles, so a small log cannot make it trust a pattern that is only chance.
"""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from stream_hmm.arrays import Floats, Ints
from stream_hmm.search.forecast import LEAST_P_END
from stream_hmm.search.model import Adaptation, SearchModel
from stream_hmm.search.phases import filter_sessions
from stream_hmm.search.regression import Regression, gamma, logistic, pinball
from stream_hmm.search.sessions import Sessions
from stream_hmm.search.state import HIGH, LEVELS, LOW, MARK_CODE, MEDIAN, P_END

_PENALTIES = (100_000.0, 3000.0, 500.0, 100.0, 20.0)
_FOLDS = 5
_LEAST_SCALE = 0.1
_LEEWAY_OF_THE_HMM = 3  # Its estimate is expected to weigh this much more than any one signal.
_FEW_USERS = 10


def with_adaptation(
    model: SearchModel, sessions: Sessions, blind: Sequence[SearchModel], blind_to: Ints, seed: int
) -> SearchModel:
    """`blind[blind_to[row]]` is a model like `model` that was fitted without that row's user."""
    idle, action, size = _idle_adaptation(sessions), sessions["action"], len(sessions.actions)
    numbers, _, signals = filter_sessions(model.replace(adaptation=idle), sessions)
    lowest, highest = np.quantile(signals, [0.002, 0.998], axis=0)
    signals = signals.clip(lowest, highest)
    centres = sessions.mean_by_action(signals)
    centres[:, 0] = 0
    signals -= centres[action]
    logs = np.array([_logs(filter_sessions(each, sessions).numbers) for each in blind])
    logs = np.array([each - sessions.mean_by_action(each)[action] for each in logs])
    outlooks = logs[blind_to, np.arange(len(sessions))]

    designs = [np.column_stack([signals, outlook]) for outlook in outlooks.T]
    fitted = _fit_outcomes(designs, sessions, seed).transpose(1, 0, 2)
    weights, trust = fitted[:, :, :-1], fitted[:, :, -1]
    weights[:, :, 0] -= (weights * centres[:, None]).sum(axis=2)
    weights[:, :, 0] -= trust * sessions.mean_by_action(_logs(numbers))
    seen = np.flatnonzero(np.bincount(action, minlength=size))
    adaptation = dict(idle) | {
        "lowest": lowest,
        "highest": highest,
        "trust": {sessions.actions[code]: trust[code] for code in seen},
        "weights": {sessions.actions[code]: list(weights[code]) for code in seen},
    }
    return model.replace(adaptation=adaptation)


def _logs(numbers: Floats) -> Floats:
    """The outcomes on the scales on which they are adapted, (rows, outcomes)."""
    p_end = numbers[P_END].clip(LEAST_P_END, 1 - LEAST_P_END)
    return np.column_stack([*np.log1p(numbers[:P_END]), np.log(p_end / (1 - p_end))])


def _fit_outcomes(designs: list[Floats], sessions: Sessions, seed: int) -> Floats:
    """The weights, (outcomes, actions, signals and then the HMM's estimate)."""
    log_wait, fold = np.log1p(sessions["wait_s"]), sessions.folds(_FOLDS, seed)
    ended = np.isnan(log_wait)
    losses = [*map(pinball, LEVELS), gamma, logistic]
    targets = [log_wait] * P_END + [ended.astype(float)]
    odds = (ended.sum() + 1) / ((~ended).sum() + 1)
    starts = [*np.nanquantile(log_wait, LEVELS), np.log(np.nanmean(np.exp(log_wait))), np.log(odds)]
    scales = [np.sqrt((design**2).mean(axis=0)).clip(_LEAST_SCALE) for design in designs]
    for scale in scales:
        scale[-1] /= _LEEWAY_OF_THE_HMM
    each = [
        Regression(design / scale, sessions["action"], len(sessions.actions), start, target, loss)
        for design, scale, start, target, loss in zip(
            designs, scales, starts, targets, losses, strict=True
        )
    ]
    user = np.unique(sessions["user"], return_inverse=True)[1]
    penalty = _penalty(each[MEDIAN], fold, user, lambda y, score: abs(y - score))
    end_penalty = _penalty(
        each[P_END], fold, user, lambda y, score: np.logaddexp(0, score) - y * score
    )
    # The mean's loss is several times as noisy as a quantile's.
    penalties = [penalty, penalty, penalty, 4 * penalty, end_penalty]
    weights = np.array(
        [r.fit(p, fold >= 0) / s for r, p, s in zip(each, penalties, scales, strict=True)]
    )
    weights[:, :, 0] += np.array(starts)[:, None]
    for side, widening in ((LOW, min), (HIGH, max)):
        misses = log_wait - each[side].held_out_scores(penalty, fold)
        weights[side, :, 0] += widening(np.nanquantile(misses, LEVELS[side]), 0)
    return weights


def _penalty(
    regression: Regression, fold: Ints, user: Ints, loss: Callable[[Floats, Floats], Floats]
) -> float:
    """The firmest penalty that held-out users cannot tell from the best."""
    scores = [regression.held_out_scores(penalty, fold) for penalty in _PENALTIES]
    losses = np.array(
        [np.bincount(user, np.nan_to_num(loss(regression.target, s))) for s in scores]
    )
    excess = losses - losses[losses.sum(axis=1).argmin()]
    # Within one standard error; or more, where it rests on too few users to be trusted.
    errors = max(1, _FEW_USERS / max(np.count_nonzero(losses[0]), 1))
    close = excess.sum(axis=1) <= errors * np.sqrt((excess**2).sum(axis=1))
    return _PENALTIES[close.argmax()]


def _idle_adaptation(sessions: Sessions) -> Adaptation:
    """One that changes nothing, but knows the usual times against which a pace is measured."""
    usual = sessions.mean_by_action(np.log1p(sessions.gaps_s())[:, None])[:, 0]
    opens = (pl.col("action") == MARK_CODE) | pl.col("session").is_first_distinct()
    return Adaptation(
        usual_log_s=dict(zip(sessions.actions, usual.tolist(), strict=True)),
        usual_log_wait_s=np.nanmean(np.log1p(sessions.where(opens)["wait_s"])),
    )
