"""Tests on sessions that are not independent, by generalised estimating equations (GEE).

Lab studies have few participants, for whom the plain sandwich estimate finds too much. So the
covariance is the bias-reduced one of Mancl and DeRouen, and the reference distribution is F.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import stats
from statsmodels.genmod.generalized_estimating_equations import GEE
from statsmodels.stats.multitest import multipletests

from stream_hmm.arrays import Floats, Ints
from stream_hmm.stream.report import Cell

LEAST_CLUSTERS = 4


@dataclass(frozen=True)
class Effect:
    """The first tested coefficient, and the p of all the tested ones being zero."""

    estimate: float | None = None
    standard_error: float | None = None
    p: float | None = None


def effect(response: Floats, tested: Floats, others: Floats, cluster: Ints, df: int) -> Effect:
    """Regress on the columns `tested` and `others`. Data that can show nothing gives None."""
    design, count = np.column_stack([tested, others]), tested.shape[1]
    if df < LEAST_CLUSTERS - 1 or np.linalg.matrix_rank(design) < design.shape[1]:
        return Effect()
    try:
        with warnings.catch_warnings(action="ignore"):  # They concern what is checked below.
            fit = GEE(response, design, groups=cluster).fit(cov_type="bias_reduced")
    except (ValueError, np.linalg.LinAlgError):
        return Effect()
    estimates, covariance = fit.params[:count], fit.cov_params()[:count, :count]
    noise = 1e-20 * np.mean(response**2)
    if not np.isfinite(covariance).all() or np.linalg.eigvalsh(covariance)[0] <= noise:
        return Effect()
    wald = estimates @ np.linalg.solve(covariance, estimates)
    p = stats.f.sf(wald / count * df / (df + count - 1), count, df)
    return Effect(float(estimates[0]), float(np.sqrt(covariance[0, 0])), float(p))


def with_holm(rows: list[dict[str, Cell]], alpha: float) -> list[dict[str, Cell]]:
    """Add `p_holm`, which is `p` corrected for the number of tests, and `significant`."""
    tested = [place for place, row in enumerate(rows) if row["p"] is not None]
    corrected = multipletests([rows[at]["p"] for at in tested], method="holm")[1] if tested else []
    p_holm = dict(zip(tested, map(float, corrected), strict=True))
    return [
        row | {"p_holm": p_holm.get(place), "significant": p_holm.get(place, 1) <= alpha}
        for place, row in enumerate(rows)
    ]
