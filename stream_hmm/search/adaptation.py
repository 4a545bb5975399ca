"""Fitting the adaptation by which estimates follow a searcher's own pace.

Each outcome is regressed on the HMM's estimate and the signals. The estimates come from models
that never saw the user, and with no evidence the regression falls back to each action's own
quantiles, so a small log cannot make it trust a pattern that is only chance.
"""

import numpy as np
import polars as pl

from stream_hmm.arrays import Floats
from stream_hmm.search.model import Adaptation, SearchModel
from stream_hmm.search.phases import HeldOut, filter_sessions
from stream_hmm.search.regression import LogMean, LogOdds, Loss, Quantile, Regression
from stream_hmm.search.sessions import Sessions
from stream_hmm.search.state import HIGH, LEVELS, LOW, MARK_CODE, MEAN, MEDIAN, P_END

_FOLDS = 5
_LEAST_SCALE = 0.1
_LEEWAY_OF_THE_HMM = 3  # Its estimate is expected to weigh this much more than any one signal.
_FIRMER_FOR_THE_MEAN = 4  # Its loss is several times as noisy as a quantile's.


def with_adaptation(
    model: SearchModel, sessions: Sessions, held_out: HeldOut, seed: int
) -> SearchModel:
    idle, action = _idle_adaptation(sessions), sessions["action"]
    results = filter_sessions(model.replace(adaptation=idle), sessions)
    lowest, highest = np.quantile(results.signals, [0.002, 0.998], axis=0)
    signals = results.signals.clip(lowest, highest)
    centres = sessions.mean_by_action(signals)
    centres[:, 0] = 0
    fitted = _fit(sessions, signals - centres[action], _blind_outlooks(sessions, held_out), seed)

    weights, trust = fitted[:, :, :-1], fitted[:, :, -1]
    weights[:, :, 0] -= (weights * centres[:, None]).sum(axis=2)
    weights[:, :, 0] -= trust * sessions.mean_by_action(results.outlooks)
    seen = {sessions.actions[code]: code for code in np.unique(action)}
    adaptation = dict(idle) | {
        "lowest": lowest,
        "highest": highest,
        "trust": {name: trust[code] for name, code in seen.items()},
        "weights": {name: list(weights[code]) for name, code in seen.items()},
    }
    return model.replace(adaptation=adaptation)


def _blind_outlooks(sessions: Sessions, held_out: HeldOut) -> Floats:
    """Each row's outcomes under the HMM that never saw its user, less that HMM's usual ones."""
    outlooks = [filter_sessions(model, sessions).outlooks for model in held_out.models]
    centred = [each - sessions.mean_by_action(each)[sessions["action"]] for each in outlooks]
    return np.array(centred)[held_out.fold, np.arange(len(sessions))]


def _fit(sessions: Sessions, signals: Floats, outlooks: Floats, seed: int) -> Floats:
    """The weights, (actions, outcomes, signals and then the HMM's outcome)."""
    log_wait, fold = np.log1p(sessions["wait_s"]), sessions.folds(_FOLDS, seed)

    def regression(outcome: int, loss: Loss, target: Floats) -> Regression:
        rows = ~np.isnan(target)
        design = np.column_stack([signals, outlooks[:, outcome]])
        scale = np.sqrt((design**2).mean(axis=0)).clip(_LEAST_SCALE)
        scale[-1] /= _LEEWAY_OF_THE_HMM
        action, user, size = sessions["action"][rows], sessions["user"][rows], len(sessions.actions)
        return Regression(loss, target[rows], design[rows], scale, action, size, user, fold[rows])

    quantiles = [regression(at, Quantile(level), log_wait) for at, level in enumerate(LEVELS)]
    end = regression(P_END, LogOdds(), np.isnan(log_wait).astype(float))
    penalty = quantiles[MEDIAN].choose_penalty()
    weights = [quantile.fit(penalty) for quantile in quantiles]
    weights.append(regression(MEAN, LogMean(), log_wait).fit(_FIRMER_FOR_THE_MEAN * penalty))
    weights.append(end.fit(end.choose_penalty()))
    # Widen each side of the interval until it holds for users that it was not fitted to.
    for side, outwards in ((LOW, min), (HIGH, max)):
        misses = quantiles[side].target - quantiles[side].held_out_scores(penalty)
        weights[side][:, 0] += outwards(np.quantile(misses, LEVELS[side]), 0)
    return np.stack(weights, axis=1)


def _idle_adaptation(sessions: Sessions) -> Adaptation:
    """One that changes nothing, but knows the usual times against which a pace is measured."""
    usual = sessions.mean_by_action(np.log1p(sessions.durations_s())[:, None])[:, 0]
    opens = (pl.col("action") == MARK_CODE) | pl.col("session").is_first_distinct()
    return Adaptation(
        usual_log_s=dict(zip(sessions.actions, usual.tolist(), strict=True)),
        usual_log_wait_s=np.nanmean(np.log1p(sessions.where(opens)["wait_s"])),
    )
