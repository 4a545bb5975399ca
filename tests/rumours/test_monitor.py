import json
import math
from collections import Counter
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from pydantic import TypeAdapter

import stream_hmm
from stream_hmm import hmm
from stream_hmm.rumours.model import RumourModel
from stream_hmm.rumours.monitor import RumourMonitor
from stream_hmm.rumours.outputs import RumourOutput
from stream_hmm.rumours.sampling import sample
from stream_hmm.rumours.settings import RumourSettings
from tests.rumours.invented import CHAT, CLAIM, START, labelled_posts, of_type, outputs, thread
from tests.stream.contract import check_contract, moved, parse, run

POSTS = labelled_posts(24, seed=1)


def final_odds(posts, model=None, **settings):
    return of_type("score", outputs(posts, model, emit="all", **settings))[-1]["log_odds"]


@pytest.mark.parametrize("min_posts", [2, 7])
def test_the_rules_of_the_stream_hold(trained, min_posts):
    settings = RumourSettings(emit="all", min_posts=min_posts, idle_timeout_s=7200)
    check_contract(lambda: RumourMonitor(trained, settings), [*POSTS[:60], POSTS[59]])


def test_outputs_fit_their_published_types(trained):
    turned = thread("x", "zorp mell", ["no fake"] * 4 + ["nice weather"] * 60)
    said = outputs(turned, trained, emit="all", threshold=0.5, clear_margin=0.1)
    said += outputs(POSTS, trained)
    assert len({output["type"] for output in said}) == 5
    for output in said:
        assert TypeAdapter(RumourOutput).validate_python(output, strict=True) == output


def test_the_bundled_model_flags_the_claims_in_the_demo():
    lines = (Path(stream_hmm.__file__).parent / "samples" / "posts.jsonl").read_text().splitlines()
    flags = of_type("flag", outputs(map(json.loads, lines)))
    assert {flag["thread_id"] for flag in flags} == {"ferry", "wolves", "reservoir", "cheese"}
    assert {flag["n"] for flag in flags} == {5}


@pytest.mark.parametrize("min_posts", [1, 5, 6])
def test_the_reasons_for_a_flag_sum_to_its_score(trained, min_posts):
    flags = of_type("flag", outputs(POSTS, trained, min_posts=min_posts, base_rate=0.2))
    assert flags
    for flag in flags:
        posts, odds = flag["posts"], pytest.approx(flag["log_odds"], abs=1e-9)
        assert flag["p_rumour"] == round(1 / (1 + math.exp(-flag["log_odds"])), 6)
        assert flag["p_rumour"] >= flag["threshold"]
        assert sum(flag["evidence"].values()) == odds
        assert (
            flag["evidence"]["prior"] + sum(p["added"] for p in posts) + flag["added_later"] == odds
        )
        assert len(posts) == min(flag["n"], 5)
        assert (flag["added_later"] == 0) == (flag["n"] <= 5)


def test_log_likelihoods_are_those_of_the_batch_forward_pass():
    model = RumourModel.bundled()
    events = sample(model, 1, seed=4)
    assert len(events) > 5
    settings = RumourSettings(emit="all")
    scores = of_type("score", parse(run(RumourMonitor(model, settings), events)))
    ages = (events["created_at"] - events["created_at"][0]).to_numpy() / 1e6
    missing = np.full(len(events), np.nan)
    stance = (events["stance"].to_list(), np.append(np.nan, ages[1:]))
    observed = {"stance": stance, "reply_text": missing, "reply_authors": missing}
    pair = model.detector.filter
    for name, side in (("rumour", pair.positive), ("non_rumour", pair.negative)):
        expected = hmm.forward(side, observed).log_likelihood
        assert [s["log_likelihood"][name] for s in scores] == pytest.approx(expected, abs=1e-6)


def test_labels_and_a_stance_beside_text_never_reach_the_score(trained):
    hidden = ("is_rumour", "veracity", "event", "stance")
    bare = [{name: value for name, value in post.items() if name not in hidden} for post in POSTS]
    assert outputs(bare, trained, emit="all") == outputs(POSTS, trained, emit="all")


def test_a_given_stance_counts_on_request_or_without_text():
    (post,) = thread("t", CLAIM, [])

    def stance(changes, **settings):
        return outputs([post | changes], emit="all", **settings)[0]["stance"]

    assert stance({"stance": "deny"}) == "support"
    assert stance({"stance": " Deny"}, use_given_stance=True) == "deny"
    assert stance({"stance": "shrug"}, use_given_stance=True) == "support"
    assert stance({"stance": "query", "text": None}) == "query"
    assert stance({"stance": "shrug", "text": None}) is None


def test_missing_evidence_adds_nothing():
    posts = [post | {"user": "someone"} for post in thread("t", CLAIM)[1:]]
    (flag,) = of_type("flag", outputs(posts, min_posts=4, threshold=0.001))
    absent = [kind for kind, added in flag["evidence"].items() if added == 0]
    assert absent == ["source_text", "source_author", "reply_authors"]


def test_a_source_post_counts_when_it_arrives_late():
    source, *replies = thread("t", CLAIM)
    assert final_odds([*replies, source]) > final_odds(replies) + 1


@pytest.mark.parametrize(
    "changes",
    [
        {"user": {"followers": 1e300, "friends": -1, "created_at": "2999-01-01T00:00:00Z"}},
        {"text": "breaking " * 10_000},
        {"text": ""},
        {"created_at": START + timedelta(days=6)},
        {"created_at": START - timedelta(days=4000)},
    ],
)
def test_one_odd_reply_moves_the_score_little(changes):
    posts = thread("t", CHAT)
    assert abs(final_odds([*posts[:4], posts[4] | changes]) - final_odds(posts)) < 1


def test_a_long_thread_keeps_a_bounded_score_and_state():
    monitor = RumourMonitor(settings=RumourSettings(emit="all"))
    posts, sizes, odds = thread("t", CHAT, ["Is this confirmed? Police say so"] * 3000), [], []
    for part in (posts[:1000], posts[1000:]):
        odds += [score["log_odds"] for score in of_type("score", monitor.process_many(part))]
        sizes.append(len(monitor.snapshots.save_keys(["t"])[0]))
    assert sizes[0] == sizes[1]
    assert np.ptp(odds) < 3


def test_a_later_flag_has_to_clear_the_margin(trained):
    posts = thread("t", "mell zorp", ["nice weather"] * 4 + ["no fake"] * 30)
    scores = of_type("score", outputs(posts, trained, emit="all"))
    for margin in (0, 0.5):
        (flag,) = of_type("flag", outputs(posts, trained, threshold=0.5, late_margin=margin))
        assert flag["n"] == next(s["n"] for s in scores[4:] if s["log_odds"] >= margin) > 5


def test_a_thread_is_flagged_once_and_cleared_once(trained):
    swings = ["no fake"] * 4 + ["nice weather"] * 60 + ["no fake"] * 300
    said = outputs(thread("t", "zorp mell", swings), trained, threshold=0.5, clear_margin=0.1)
    counts = Counter(output["type"] for output in said)
    assert (counts["rumour.flag"], counts["rumour.cleared"]) == (1, 1)
    assert said[-1]["p_rumour"] > 0.5
    assert (said[-1]["flagged"], said[-1]["cleared"], said[-1]["veracity"]) == (True, True, None)


def test_a_verdict_forms_is_withdrawn_and_changes(trained):
    posts = thread("t", "zorp blick vunt", ["yes agreed"] * 8 + ["no fake"] * 40)
    verdicts = of_type("veracity", outputs(posts, trained, clear_margin=99))
    assert [verdict["veracity"] for verdict in verdicts] == ["true", None, "false"]
    assert sum(verdicts[0]["p_veracity"].values()) == pytest.approx(1, abs=1e-5)


def test_a_new_model_flags_no_thread_again(trained):
    posts = thread("t", CLAIM, ["no fake"] * 20)
    settings = RumourSettings(threshold=0.01)
    old = RumourMonitor(settings=settings)
    assert of_type("flag", old.process_many(posts[:6]))
    (closed,) = next(moved(old, RumourMonitor(trained)).finish())
    assert (closed["p_rumour"], closed["flagged"]) == (None, True)
    assert closed["log_likelihood"] == {"rumour": None, "non_rumour": None}
    new = moved(old, RumourMonitor(trained, settings))
    assert not of_type("flag", new.process_many(posts[6:]))


def test_text_is_cut_or_kept_out():
    posts = thread("t", CLAIM + "é" * 300)
    assert of_type("flag", outputs(posts))[0]["posts"][0]["text"] == posts[0]["text"][:280]
    monitor = RumourMonitor(settings=RumourSettings(keep_text=False, emit="all"))
    written = run(monitor, monitor.schema.frame(posts), finish=False)
    assert b"rumour.flag" in written
    assert b"harbour" not in written + monitor.snapshots.save_keys(["t"])[0]


@pytest.mark.parametrize("encoder", [False, True])
def test_a_bundled_model_needs_evidence_to_flag(encoder):
    detector = RumourModel.bundled(encoder=encoder).detector
    assert detector.balanced.log_odds > detector.filter.prior


def test_a_no_break_space_is_a_space():
    def scores(space):
        text = space.join(["Police", "say", "http://example.org/a", "two", "dead"])
        return [row["p_rumour"] for row in outputs(thread("t", text, [text]), emit="all")]

    assert scores("\N{NO-BREAK SPACE}") == scores(" ")
