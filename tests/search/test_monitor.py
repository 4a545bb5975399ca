import json
import math
from importlib.resources import files

import numpy as np
import polars as pl
import pydantic
import pytest

from stream_hmm import hmm
from stream_hmm.search import coverage
from stream_hmm.search.model import SearchModel
from stream_hmm.search.monitor import SearchMonitor
from stream_hmm.search.outputs import SearchOutput
from stream_hmm.search.settings import SearchSettings
from tests.search.logs import click_log, phased_log, said, session, wire, with_waits
from tests.stream.contract import check_contract, moved

ETAS = ("eta_low_s", "eta_s", "eta_high_s")
SAMPLE = (files("stream_hmm") / "samples" / "search.jsonl").read_text().splitlines()


def monitor(model=None, **settings):
    return SearchMonitor(model, SearchSettings(**settings))


def observations(events, model):
    gaps = np.diff(events["timestamp"].to_numpy(), append=np.nan) / 1e6
    return events["action"].to_list(), gaps.clip(max=model.max_gap_s)


def test_keeps_the_rules_of_the_stream():
    check_contract(lambda: monitor(idle_timeout_s=90), [json.loads(line) for line in SAMPLE])


def test_keeps_the_rules_of_the_stream_with_dwell_marks_and_stated_durations():
    events = wire(click_log(30))
    for event, seconds in zip(events[::4], [45, 2, 0, 500] * 50, strict=False):
        event["duration"] = seconds
    check_contract(lambda: monitor(mark_after_dwell_s=30, actions={"abstract": "click"}), events)


def test_the_sample_shows_every_output_and_each_fits_its_type():
    live = monitor()
    outputs = [*live.process_many(map(json.loads, SAMPLE)), *next(live.finish())]
    assert len({output["type"] for output in outputs}) == 4
    assert pydantic.TypeAdapter(list[SearchOutput]).validate_python(outputs) == outputs


@pytest.mark.parametrize("seed", range(3))
def test_phases_and_likelihood_equal_the_batch_forward_pass(seed):
    model, events = SearchModel.bundled(), phased_log(1, seed, end=0.02)
    actions, gaps = observations(events, model)
    finding = np.array(model.state_phases) == "finding"
    for n, estimate in enumerate(said(monitor(), wire(events)), 1):
        belief, total = hmm.forward(model.hmm, (actions[:n], np.append(gaps[: n - 1], np.nan)))
        assert estimate["log_likelihood"] == pytest.approx(total[-1], abs=1e-3)
        assert estimate["p_phase"]["finding"] == pytest.approx(belief[-1] @ finding, abs=1e-4)


def test_the_summary_has_the_transition_point_of_the_batch_viterbi_path(trained):
    model, events, reached = trained[0], phased_log(25, seed=5), set()
    for summary in said(monitor(model), wire(events), "closed"):
        own = events.filter(session_id=summary["session_id"])
        path = [
            model.state_phases[i] for i in hmm.viterbi(model.hmm, observations(own, model)).path
        ]
        ages = ((own["timestamp"] - own["timestamp"][0]) / 1e6).to_list()
        expected = ages[path.index("finding")] if "finding" in path else None
        assert summary["transition_s"] == pytest.approx(expected)
        assert summary["transition_share"] == pytest.approx(
            expected and expected / ages[-1], abs=1e-6
        )
        assert summary["phase"] == path[-1]
        assert summary["marks"] == (own["action"] == "mark").sum()
        assert summary["queries"] == (own["action"] == "query").sum()
        reached.add(expected is not None)
    assert reached == {True, False}


def test_a_phase_change_is_announced_whenever_the_estimates_show_one():
    events = session("query:8 snippet:3 snippet:3 abstract:30 " * 5 + "abstract:9 mark:2 " * 15)
    phases = [estimate["phase"] for estimate in said(monitor(), events)]
    expected = [(n + 1, phases[n - 1], p) for n, p in enumerate(phases) if n and p != phases[n - 1]]
    changes = said(monitor(emit="alerts"), events, "phase_change")
    assert expected
    assert [(c["n"], c["previous_phase"], c["phase"]) for c in changes] == expected
    assert not said(monitor(emit="alerts"), events)


def test_struggling_is_raised_once_a_wait_when_it_passes_twice_the_predicted_interval():
    events = session("query:60 snippet:60 " * 10 + "mark:1 " + "snippet:600 " * 10)
    estimates, alerts = said(monitor(), events), said(monitor(), events, "struggling")
    assert [a["predicted_high_s"] for a in alerts] == [estimates[i]["eta_high_s"] for i in (0, 20)]
    assert 0 < alerts[0]["waited_s"] - 2 * alerts[0]["predicted_high_s"] <= 60
    assert not said(monitor(struggling_factor=1000), events, "struggling")


def test_a_struggle_ends_when_the_count_of_marks_grows_even_with_no_mark_event():
    events = session("query:900 abstract:40 query:900 query")
    outputs = monitor(mark_after_dwell_s=30).process_many(events)
    told = [o.get("marks", "struggling") for o in outputs if o["type"] != "search.phase_change"]
    assert told == [0, 0, "struggling", 1, 1, "struggling"]


def test_a_stated_duration_is_absorbed_at_once_and_only_once():
    events = session("query:4 snippet:2 abstract:300 mark:5 snippet")
    stated = [
        event | {"duration": s} for event, s in zip(events, [4, 2, 300, 5, None], strict=True)
    ]
    early, late = said(monitor(), stated), said(monitor(), events)
    assert early[2]["eta_low_s"] >= 300 > late[2]["eta_high_s"]
    assert early[2]["log_likelihood"] < late[2]["log_likelihood"]
    assert early[-1] == late[-1]


def test_a_slow_searcher_gets_longer_estimates_than_a_quick_one():
    slow = said(monitor(), session("snippet:9 abstract:90 mark:30 " * 6))[-1]
    quick = said(monitor(), session("snippet:1 abstract:5 mark:2 " * 6))[-1]
    assert slow["eta_s"] > 3 * quick["eta_s"]


@pytest.mark.parametrize("name", ["default", "thesis-four-state"])
def test_estimates_stay_finite_and_ordered_on_any_input(name):
    random = np.random.default_rng(0)
    actions = random.choice(["query", "snippet", "abstract", "mark", "print"], 3000)
    gaps = random.choice([0, 1e-3, 1, 40, 1e6, -50], 3000)
    durations = random.choice([None, None, 0, 1e-300, 3, 1e308], 3000)
    events = [
        {"session_id": f"s{i // 100}", "timestamp": 1e9 + time, "action": a, "duration": d}
        for i, (time, a, d) in enumerate(zip(gaps.cumsum(), actions, durations, strict=True))
    ]
    live = monitor(SearchModel.bundled(name), actions={"print": []}, idle_timeout_s=1e9)
    estimates = said(live, events)
    assert len(estimates) == len(events)
    for estimate in estimates:
        low, median, high = (estimate[eta] for eta in ETAS)
        assert 0 <= low <= median <= high < math.inf
        assert math.isfinite(estimate["eta_mean_s"] + estimate["log_likelihood"])
        assert 0 <= estimate["p_end"] <= 1
        assert sum(estimate["p_phase"].values()) == pytest.approx(1, abs=1e-5)


def test_counts_survive_a_new_model_and_the_filter_starts_again():
    first, other = monitor(), SearchModel.bundled("thesis-four-state")
    first.process_many(session("query snippet abstract mark"))
    (summary,) = said(moved(first, monitor(other)), [], "closed")
    assert (summary["marks"], summary["first_mark_s"], summary["phase"]) == (1, 3, None)
    (estimate,) = said(moved(first, monitor(other)), session("query:9 snippet")[1:])
    assert (estimate["n"], estimate["marks"]) == (5, 1)
    assert estimate["log_likelihood"] == pytest.approx(math.log(0.72), abs=1e-6)


def test_remarks_give_the_true_coverage_and_point_to_train_when_it_is_poor(trained):
    events = with_waits(phased_log(60, seed=7))
    live = monitor(trained[0])
    estimates = live.process_frame(events).frame("search.estimate")
    share = events["wait_s"].is_between(estimates["eta_low_s"], estimates["eta_high_s"]).mean()
    (remark,) = live.remarks()
    assert f"held for {share:.1%} of the {events['wait_s'].count():,} events" in remark
    assert "train" not in remark

    hasty = monitor(trained[0])
    hasty.process_frame(events.with_columns(pl.col("timestamp") // 100))
    assert "stream-hmm train" in hasty.remarks()[0]


def test_remarks_on_a_long_log_come_from_a_sample_that_batching_does_not_change(monkeypatch):
    monkeypatch.setattr(coverage, "_MOST_ROWS", 1500)
    events, whole, cut = phased_log(60, seed=7), monitor(), monitor()
    whole.process_frame(events)
    for batch in events.iter_slices(50):
        cut.process_frame(batch)
    assert "one session in 4" in whole.remarks()[0]
    assert cut.remarks() == whole.remarks()
