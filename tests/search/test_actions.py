import tomllib
from pathlib import Path

import pydantic
import pytest

from stream_hmm.search.monitor import SearchMonitor
from stream_hmm.search.settings import SearchSettings
from tests.search.logs import said, session

CLICKS = tomllib.loads((Path(__file__).parents[2] / "configs/clicks.toml").read_text())["search"]


def monitor(**settings):
    return SearchMonitor(settings=SearchSettings(**settings))


def numbers(estimates):
    return [{k: v for k, v in e.items() if k not in ("n", "id")} for e in estimates]


def test_names_match_in_any_case_and_the_rest_are_counted_by_name():
    live = monitor(actions={"Query": ["Find"], "mark": "save"})
    outputs = live.process_many(session("FIND login Snippet SAVE login scroll"))
    assert outputs.frame("search.estimate")["action"].to_list() == ["query", "snippet", "mark"]
    assert outputs.counts.ignored == {"login": 2, "scroll": 1}


def test_rules_derive_actions_from_other_fields():
    fields = [{}, {"target": "Download"}, {"stars": 4}, {"stars": 3}]
    events = [e | f for e, f in zip(session("click click rate rate"), fields, strict=True)]
    assert [e["action"] for e in said(monitor(**CLICKS), events)] == ["abstract", "mark", "mark"]


def test_a_rule_can_read_a_nested_flag():
    live = monitor(actions={"mark": {"item.saved": True}})
    events = session("query", item={"saved": False}) + session("query", item={"saved": True})
    assert [estimate["action"] for estimate in said(live, events)] == ["query", "mark"]


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ({"query": "go", "mark": "GO"}, "under both query and mark"),
        ({"mark": [{"x": 1.0}, {"x": "one"}]}, "another kind of value"),
        ({"mark": {"timestamp": 1.0}}, "cannot test timestamp"),
        ({"(end)": "quit"}, "is taken"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused(actions, cause):
    with pytest.raises(pydantic.ValidationError, match=cause):
        SearchSettings(actions=actions)


def test_a_long_read_is_a_mark_only_once_that_is_known():
    events = session("search:3 click:29 click:30 search:2 click")
    assert [e["marks"] for e in said(monitor(**CLICKS), events)] == [0, 0, 0, 1, 1]
    (summary,) = said(monitor(**CLICKS), events, "closed")
    assert (summary["n"], summary["marks"], summary["first_mark_s"]) == (5, 1, 62)


def test_a_dwell_mark_is_filtered_as_an_event_at_that_moment_would_be():
    derived = said(monitor(**CLICKS), session("query:3 abstract:75 query:4 abstract"))
    logged = said(monitor(), session("query:3 abstract:30 mark:45 query:4 abstract"))
    assert numbers(derived) == numbers(e for e in logged if e["action"] != "mark")


def test_a_stated_long_read_is_a_mark_at_once():
    (estimate,) = said(monitor(**CLICKS), session("click", duration=40))
    assert (estimate["eta_low_s"], estimate["eta_high_s"], estimate["p_end"]) == (30, 30, 0)
    assert said(monitor(**CLICKS), session("click", duration=40), "closed")[0]["marks"] == 1
