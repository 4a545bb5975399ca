import numpy as np
import polars as pl
import pytest
from scipy import stats

from stream_hmm import hmm
from stream_hmm.custom.model import CustomModel
from stream_hmm.custom.sampling import sample
from stream_hmm.custom.sequences import read_sequences
from stream_hmm.custom.settings import CustomSettings
from stream_hmm.studies.durations import duration_exhibit
from stream_hmm.studies.gee import Effect, effect, with_holm
from stream_hmm.studies.transitions import (
    Transitions,
    count_transitions,
    difference_exhibit,
    link_exhibit,
)
from tests.custom.logs import SYMBOLS, chain, event, frame


def test_a_paired_design_agrees_with_the_paired_t_test():
    rng = np.random.default_rng(0)
    pairs = rng.normal(size=(18, 1)) * 5 + rng.normal(size=(18, 2)) + [0.6, 0]
    first = np.tile([[1.0], [0.0]], (18, 1))
    found = effect(pairs.ravel(), first, np.ones((36, 1)), np.arange(18).repeat(2), df=17)
    differences = pairs[:, 0] - pairs[:, 1]
    assert found.estimate == pytest.approx(differences.mean())
    # The bias reduction widens the error by this much.
    assert found.standard_error == pytest.approx(stats.sem(differences) * np.sqrt(18 / 17))
    assert found.p == pytest.approx(2 * stats.t.sf(abs(found.estimate) / found.standard_error, 17))


def test_false_findings_stay_rare_when_few_teams_differ_among_themselves():
    rng, cluster = np.random.default_rng(0), np.arange(8).repeat(4)
    group = (cluster < 4)[:, None].astype(float)
    trials = rng.normal(size=(200, 8))[:, cluster] + 0.3 * rng.normal(size=(200, 32))
    ours = [effect(y, group, np.ones((32, 1)), cluster, df=3).p for y in trials]
    unclustered = stats.ttest_ind(trials[:, :16], trials[:, 16:], axis=1).pvalue
    assert np.mean(np.less(ours, 0.05)) <= 0.05 < 0.2 < np.mean(unclustered < 0.05)


def test_data_that_can_show_nothing_is_not_tested():
    ones, cluster = np.ones((12, 1)), np.arange(12)
    assert effect(np.full(12, 0.3), cluster[:, None] % 2.0, ones, cluster, df=5) == Effect()
    assert effect(cluster / 12, ones, ones, cluster, df=5) == Effect()


def test_holm_corrects_for_the_tests_that_were_made():
    rows = with_holm([{"p": 0.03}, {"p": None}, {"p": 0.01}, {"p": 0.04}], alpha=0.05)
    assert [row["p_holm"] for row in rows] == pytest.approx([0.06, None, 0.03, 0.06])
    assert [row["significant"] for row in rows] == [False, False, True, False]


def test_transitions_are_counted_within_each_session():
    plain = chain().replace(channels={"action": hmm.Channel(symbols=["a", "b"], weights=np.eye(2))})
    log = [
        event(t, a, s) for s, actions in (("s", "aaab"), ("t", "ab")) for t, a in enumerate(actions)
    ]
    found = count_transitions(plain, read_sequences(frame(CustomSettings(), log), CustomSettings()))
    assert found.shares(0, 1) == pytest.approx([1 / 3, 1])
    assert np.isnan(found.shares(1, 0)).all()


def sessions_by_task(chances, rating=(0, 0, 0)):
    rng, task = np.random.default_rng(0), np.arange(90) % 3
    moved = rng.binomial(50, np.take(chances, task))
    counts = np.zeros((90, 2, 2), np.int64)
    counts[:, 0] = np.column_stack([50 - moved, moved])
    sessions = pl.DataFrame({"task": task.astype(str), "rating": rng.normal(np.take(rating, task))})
    return Transitions(("a", "b"), counts, sessions, np.arange(90) // 3)


@pytest.mark.parametrize(
    ("chances", "differs"), [((0.3, 0.3, 0.4), True), ((0.3, 0.3, 0.3), False)]
)
def test_more_than_two_groups_are_tested_at_once(chances, differs):
    rows = difference_exhibit(sessions_by_task(chances), "task", 0.05).table.rows
    assert [row["significant"] for row in rows] == [differs, differs]


def test_a_link_that_is_only_the_task_goes_when_the_task_is_held_fixed():
    confounded = sessions_by_task((0.2, 0.4, 0.6), rating=(0, 2, 4))
    assert link_exhibit(confounded, ["rating"], [], 0.05).table.rows[0]["significant"]
    assert not link_exhibit(confounded, ["rating"], ["task"], 0.05).table.rows[0]["significant"]


def with_durations(*densities):
    action = (
        chain()
        .channels["action"]
        .model_copy(update={"densities": dict.fromkeys(SYMBOLS, densities)})
    )
    return chain().replace(channels={"action": action})


def test_kolmogorov_smirnov_accepts_the_true_densities_and_refuses_others():
    true = with_durations(
        hmm.LogNormal(mu=1, sigma=0.4, p_zero=0.2), hmm.LogNormal(mu=1.5, sigma=0.4)
    )
    wrong = with_durations(hmm.Exponential(rate=0.4), hmm.Exponential(rate=0.2))
    events = sample(CustomModel(hmm=true), 100, 0, 50)
    sequences = read_sequences(events, CustomSettings())
    for model, misfit in ((true, False), (wrong, True)):
        rows = duration_exhibit(model, sequences, 0.05).table.rows
        assert [row["significant"] for row in rows] == [misfit] * 3
