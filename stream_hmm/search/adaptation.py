"""Fitting the stretches by which estimates follow a searcher's own pace."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from stream_hmm.arrays import Floats, Ints
from stream_hmm.search.model import Adaptation, SearchModel
from stream_hmm.search.phases import filter_sessions
from stream_hmm.search.regression import Regression, gamma, logistic, pinball
from stream_hmm.search.sessions import Sessions
from stream_hmm.search.state import HIGH, LEVELS, LOW, MARK_CODE, MEAN, MEDIAN, P_END, SIGNALS

_PENALTIES = (10_000.0, 1000.0, 200.0, 40.0, 8.0)
_FOLDS = 4
_FOR_CERTAIN = 1e-6


def with_adaptation(model: SearchModel, sessions: Sessions, seed: int) -> SearchModel:
    """Regress what happened on the signals, as firmly as held-out users bear out."""
    idle = _idle_adaptation(sessions)
    numbers, _, raw = filter_sessions(model.replace(adaptation=idle), sessions)
    action, size = sessions["action"], len(sessions.actions)
    lowest, highest = np.quantile(raw, [0.002, 0.998], axis=0)
    signals = raw.clip(lowest, highest)
    centres = np.array([np.bincount(action, column, size) for column in signals.T]).T
    centres /= np.bincount(action, minlength=size).clip(1)[:, None]
    centres[:, 0] = 0
    signals -= centres[action]
    scale = np.sqrt((signals**2).mean(axis=0)).clip(0.1)
    regression = partial(Regression, signals / scale, action, size)

    weights = _fit_outcomes(regression, numbers, sessions["wait_s"], sessions.folds(_FOLDS, seed))
    weights /= scale
    weights[:, :, 0] -= (weights * centres).sum(axis=2)
    by_action = dict(zip(sessions.actions, weights.transpose(1, 0, 2), strict=True))
    fitted = {"lowest": lowest, "highest": highest, "weights": by_action}
    return model.replace(adaptation=dict(idle) | fitted)


def _fit_outcomes(
    regression: Callable[..., Regression], numbers: Floats, wait_s: Floats, fold: Ints
) -> Floats:
    """The weights, (outcomes, actions, signals)."""
    marked, everywhere = ~np.isnan(wait_s), np.ones(len(fold), bool)
    quantiles = [
        regression(np.log1p(eta), np.log1p(wait_s), marked & (eta > 0), pinball(level))
        for eta, level in zip(numbers[:MEAN], LEVELS, strict=True)
    ]
    mean = regression(np.log(numbers[MEAN].clip(_FOR_CERTAIN)), wait_s, marked, gamma)
    p_end = numbers[P_END].clip(_FOR_CERTAIN, 1 - _FOR_CERTAIN)
    end = regression(np.log(p_end / (1 - p_end)), 1.0 - marked, everywhere, logistic)

    penalty = _best_penalty(quantiles[MEDIAN], fold, lambda target, score: abs(target - score))
    end_penalty = _best_penalty(end, fold, lambda y, score: np.logaddexp(0, score) - y * score)
    weights = np.array(
        [each.fit(penalty, everywhere) for each in quantiles]
        # The mean's loss is several times as noisy as the median's.
        + [mean.fit(4 * penalty, everywhere), end.fit(end_penalty, everywhere)]
    )
    for side, widening in ((LOW, min), (HIGH, max)):
        bound = quantiles[side]
        if bound.usable.any():
            misses = bound.target[bound.usable] - bound.held_out_scores(penalty, fold)
            weights[side, :, 0] += widening(np.quantile(misses, LEVELS[side]), 0)
    return weights


def _best_penalty(
    regression: Regression, fold: Ints, loss: Callable[[Floats, Floats], Floats]
) -> float:
    target = regression.target[regression.usable]
    return min(_PENALTIES, key=lambda p: loss(target, regression.held_out_scores(p, fold)).sum())


def _idle_adaptation(sessions: Sessions) -> Adaptation:
    """One that stretches nothing, but knows the usual times against which a pace is measured."""
    rows = sessions.rows.with_columns(log_s=pl.Series(np.log1p(sessions.gaps_s())).fill_nan(None))
    usual = rows.group_by("action").agg(pl.mean("log_s")).drop_nulls().sort("action")
    opens = (pl.col("action") == MARK_CODE) | pl.col("session").is_first_distinct()
    return Adaptation(
        usual_log_s={sessions.actions[code]: round(mean, 9) for code, mean in usual.rows()},
        usual_log_wait_s=rows.select(pl.col("wait_s").filter(opens).log1p().mean().round(9)).item(),
        lowest=(0,) * len(SIGNALS),
        highest=(0,) * len(SIGNALS),
        weights={},
    )
