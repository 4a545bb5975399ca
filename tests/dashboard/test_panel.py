import json

import pytest

from stream_hmm.runtime.dashboard.health import Health, Vitals
from stream_hmm.runtime.dashboard.threads import draw
from stream_hmm.runtime.feedback_store import Verdict
from tests.dashboard import said
from tests.dashboard.said import configure, fed


def ids(panel, view, query=""):
    return [row["id"] for row in panel.show(view, query, "")["rows"]]


async def test_the_queue_is_ranked_by_the_latest_probability(tmp_path):
    flags = [said.flag("a", 0.6), said.flag("b", 0.9, "Sharks in the Metro"), said.flag("c", 0.7)]
    later = [said.score("a", 6, 0.95), said.cleared("c"), said.score("d", 1, 0.99)]
    panel = await fed(configure(tmp_path), *flags, *later)
    assert [ids(panel, v) for v in ("queue", "cleared", "watched")] == [["a", "b"], ["c"], ["d"]]
    assert ids(panel, "queue", " METRO") == ["b"]


async def test_a_long_thread_keeps_its_first_posts_and_its_latest(tmp_path):
    scores = [said.score("a", n, 0.5) for n in range(1, 201)]
    panel = await fed(configure(tmp_path), *scores[:4], said.flag("a", 0.5), *scores[4:])
    posts = panel.show("queue", "", "a")["detail"]["posts"]
    assert [post["n"] for post in posts] == [*range(1, 6), *range(166, 201)]


async def test_memory_is_bounded_and_the_page_is_told(tmp_path):
    outputs = [o for i in range(50) for o in (said.flag(f"f{i}", 0.5), said.score(f"w{i}", 1, 0.1))]
    shown = (await fed(configure(tmp_path, max_keys=10), *outputs)).show("queue", "", "")
    assert (shown["counts"]["queue"], shown["counts"]["watched"], shown["forgotten"]) == (
        10,
        10,
        40,
    )


async def test_the_audit_draws_its_share_of_the_threads_that_could_have_been_flagged(tmp_path):
    keys = [f"t{i}" for i in range(2000)]
    others = [said.thread_closed("short", n=4), said.thread_closed("flagged", flagged=True)]
    panel = await fed(configure(tmp_path, audit_share=0.1), *map(said.thread_closed, keys), *others)
    await panel.review.sync()
    assert len(panel.review.threads.drawn) == pytest.approx(200, abs=40)
    assert ids(panel, "audit") == sorted(keys, key=draw)[:3]
    assert panel.review.store.census() == {
        (said.MODEL, "unflagged"): 2000,
        (said.MODEL, "closed after a flag"): 1,
    }


async def test_only_an_answer_to_an_offer_counts_for_the_audit(tmp_path):
    keys = sorted((f"t{i}" for i in range(9)), key=draw)
    panel = await fed(configure(tmp_path), said.flag("f", 0.9), *map(said.thread_closed, keys))
    review = panel.review
    review.store.add([Verdict(keys[0], True)])
    await review.sync()
    assert ids(panel, "audit") == keys[:3]
    await review.judge(Verdict(keys[8], True))
    await review.judge(Verdict(keys[1], False))
    await review.judge(Verdict(keys[2], None))
    assert ids(panel, "audit") == [keys[0], *keys[3:5]]
    assert panel.show("audit", "", "")["scores"]["audited"] == 1


async def test_verdicts_survive_a_restart_that_reads_the_same_outputs_again(tmp_path):
    outputs = [said.flag("a", 0.9), said.flag("b", 0.9), said.flag("c", 0.5)]
    first = await fed(configure(tmp_path), *outputs)
    await first.review.judge(Verdict("a", True))
    await first.review.judge(Verdict("c", False))
    second = await fed(configure(tmp_path), *outputs)
    await second.review.sync()
    assert second.show("queue", "", "a") == first.show("queue", "", "a")
    assert ids(second, "queue") == ["b"]
    assert second.show("queue", "", "")["scores"]["precision"] == pytest.approx(2 / 3)
    assert sum(second.review.store.census().values()) == 3


async def test_a_verdict_that_comes_before_its_flag_is_matched_to_it(tmp_path):
    panel = await fed(configure(tmp_path))
    panel.review.store.add([Verdict("a", True)])
    await panel.review.sync()
    await panel.take([json.dumps(said.flag("a", 0.9))])
    await panel.review.sync()
    assert panel.show("queue", "", "")["scores"]["precision"] == 1
    assert panel.review.store.since(0)[1].origin == (said.MODEL, "flagged at 80-100%", 0.9)


async def test_struggling_sessions_come_first_until_they_find_something(tmp_path):
    crowd = [said.estimate(f"s{i}", 1, eta_s=100.0 + i) for i in range(20)]
    stuck = [said.estimate("stuck", 1), said.struggling("stuck", 1)]
    panel = await fed(configure(tmp_path, "search", max_keys=3), *stuck, *crowd)
    assert ids(panel, "live") == ["stuck", "s19", "s18", "s17"]
    await panel.take([json.dumps(said.estimate("stuck", 2, marks=1))])
    assert ids(panel, "live") == ["s19", "s18", "stuck"]
    await panel.take([json.dumps(said.session_closed("stuck", 2))])
    assert (ids(panel, "live"), ids(panel, "ended")) == (["s19", "s18"], ["stuck"])
    assert [step["n"] for step in panel.show("", "", "stuck")["detail"]["steps"]] == [1, 2]


async def test_an_unreadable_output_is_reported_and_stops_nothing(tmp_path):
    panel = await fed(configure(tmp_path), said.flag("bad", "high"), {"type": "from.the.future"})
    await panel.take([b"\xff", b"[" * 100_000, json.dumps(said.flag("good", 0.5)).encode()])
    assert ids(panel, "queue") == ["good"]
    assert panel.health.show()["problems"][0].startswith("3 outputs could not be read")


def test_the_rate_starts_again_when_a_worker_does(monkeypatch):
    health, rates = Health(), []
    for second, events in enumerate([0, 100, 300, 20, 50]):
        monkeypatch.setattr("time.monotonic", lambda second=second: second)
        health.update(Vitals(events))
        rates.append(health.show()["rate"])
    assert rates == [None, 100, 150, None, 30]
