import json

import numpy as np
import pytest

from stream_hmm.errors import InputError
from stream_hmm.search.chain import expected_waits
from stream_hmm.search.model import SearchModel
from stream_hmm.search.monitor import SearchMonitor
from stream_hmm.search.simulation import sample
from tests.search.logs import said, session, with_waits

THESIS = SearchModel.bundled("thesis-four-state")


def test_the_thesis_model_gives_the_wait_that_its_published_numbers_imply():
    work_s = 0.17 * 2.2 + 0.70 * 1.6 + 0.13 * 23
    finding = THESIS.replace(hmm=THESIS.hmm.replace(start=[0, 0, 1, 0]))
    # A little more, as the negative tails of its Gaussians count as 0.
    assert 1 < expected_waits(finding)["(start)"] / (work_s / 0.08) < 1.06
    assert expected_waits(THESIS)["searching"] > 3 * expected_waits(THESIS)["finding"]


def test_estimates_and_guidance_agree_with_sessions_simulated_from_the_model():
    model = SearchModel.bundled().replace(adaptation={})
    events = with_waits(sample(model, 3000, seed=1))
    estimates = SearchMonitor(model).process_frame(events).frame("search.estimate")
    wait = events["wait_s"]
    for eta, level in [("eta_low_s", 0.1), ("eta_s", 0.5), ("eta_high_s", 0.9)]:
        assert (wait <= estimates[eta]).mean() == pytest.approx(level, abs=0.01)
    marked = estimates.filter(wait.is_not_null())
    assert marked["eta_mean_s"].mean() == pytest.approx(wait.mean(), rel=0.03)
    assert estimates["p_end"].mean() == pytest.approx(wait.is_null().mean(), abs=0.006)


def test_a_new_query_saves_the_difference_between_the_two_expected_waits():
    seconds = {"query": 5, "snippet": 20, "mark": 1}
    lasting = {name: {"family": "exponential", "rate": 1 / s} for name, s in seconds.items()}
    model = SearchModel(
        phases=["only"],
        state_phases=["only"] * 3,
        max_gap_s=1e4,
        hmm={
            "states": list(seconds),
            "start": [0, 1, 0],
            "transition": [[0, 0, 1], [0.5, 0.5, 0], [0, 1, 0]],
            "channels": {
                "action": {"symbols": list(seconds), "weights": np.eye(3), "densities": lasting}
            },
        },
    )
    (estimate,) = said(SearchMonitor(model), session("snippet"))
    assert estimate["eta_mean_s"] == pytest.approx(2 * 20 + 5, rel=1e-3)
    assert estimate["query_saves_s"] == pytest.approx(45 - 5, rel=1e-3)


def test_a_saved_model_scores_the_same(trained, tmp_path):
    trained[0].save(tmp_path / "model.json")
    loaded, events = SearchModel.load(tmp_path / "model.json"), session("query:4 snippet mark")
    assert said(SearchMonitor(loaded), events) == said(SearchMonitor(trained[0]), events)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"phases": ["searching"]}, "phases must list"),
        ({"state_phases": ["searching", "finding"]}, "an entry for each state"),
        ({"state_phases": ["searching"] * 3 + ["finding"]}, "'finding' emits 'query'"),
        ({"unread_durations": {}}, "needs a density"),
        ({"adaptation": {"trust": {"query": [1]}}}, "adaptation.trust.query"),
    ],
)
def test_a_broken_model_file_names_its_fault(change, cause, tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(THESIS.model_dump() | change))
    with pytest.raises(InputError, match=cause):
        SearchModel.load(tmp_path / "model.json")
