import numpy as np
import pytest

from stream_hmm.hmm import Exponential, Gaussian, LogNormal
from stream_hmm.hmm.passage import first_passage, passage_times

LEVELS = [0.1, 0.5, 0.9]
TRANSITION = np.array(
    [[0.9, 0.05, 0.02, 0.01], [0.3, 0.1, 0.1, 0.45], [0.5, 0.2, 0.1, 0.1], [0.5, 0.1, 0.3, 0]]
)
TARGET = [False, False, False, True]


def durations(scale):
    return [
        LogNormal(mu=np.log(scale), sigma=1.5, p_zero=0.2),
        LogNormal(mu=np.log(20 * scale), sigma=0.7),
        Exponential(rate=0.1 / scale),
        Gaussian(mean=scale, variance=1e-4 * scale**2),
    ]


def simulate(start, lasting, walks=60_000):
    """Each walk's first duration and its time to the target; NaN where it stops first."""
    random = np.random.default_rng(start)
    state, total, first = np.full(walks, start), np.zeros(walks), None
    going = np.arange(walks)
    while len(going):
        for index, duration in enumerate(lasting):
            here = going[state[going] == index]
            total[here] += duration.sample(random, len(here))
        first = total.copy() if first is None else first
        state[going] = (random.random((len(going), 1)) > TRANSITION.cumsum(1)[state[going]]).sum(1)
        going = going[state[going] < 3]
    return first, np.where(state == 3, total, np.nan)


@pytest.mark.parametrize(("start", "scale"), [(0, 1), (1, 1e-3), (2, 1e4), (3, 1)])
def test_agrees_with_simulation_at_any_time_scale(start, scale):
    lasting = durations(scale)
    first, total = simulate(start, lasting)
    passage = first_passage(TRANSITION, [duration.mean for duration in lasting], TARGET)
    assert passage.probability[start] == pytest.approx(np.isfinite(total).mean(), abs=0.01)
    assert passage.mean[start] == pytest.approx(np.nanmean(total), rel=0.02)

    times, cdf, after_cdf = passage_times(TRANSITION, lasting, TARGET)
    quantiles = np.interp(LEVELS, cdf[start], times)
    assert quantiles == pytest.approx(np.nanquantile(total, LEVELS), rel=0.04)
    after = (total - first)[np.isfinite(total)]
    assert after_cdf[start] == pytest.approx([(after <= time).mean() for time in times], abs=0.02)


def test_a_geometric_number_of_exponential_steps_is_exponential():
    times, cdf, _ = passage_times([[0.999, 0.001], [1, 0]], [Exponential(rate=2)] * 2, [0, 1])
    assert cdf[0] == pytest.approx(1 - np.exp(-0.002 * times), abs=0.002)


def test_a_trap_lowers_the_chance_and_leaves_the_mean_finite():
    passage = first_passage([[0.5, 0.25, 0.25], [0, 1, 0], [1, 0, 0]], [2, 5, 1], [0, 0, 1])
    assert passage.probability == pytest.approx([0.5, 0, 0.5])
    assert passage.mean == pytest.approx([4, np.nan, 5], nan_ok=True)
