import random

import pytest

from stream_hmm.errors import InputError
from stream_hmm.formats import following, recorded
from stream_hmm.formats.decoder import Decoder
from stream_hmm.formats.settings import InputSettings
from tests.formats.reading import POSTS, SEARCH, decode, jsonl, record, write


def reply(name, parent, time):
    return {"id": name, "parent_id": parent, "created_at": time, "text": ""}


def test_a_log_in_any_order_gives_each_post_its_true_thread(tmp_path):
    rng, posts, roots = random.Random(0), [], {}
    for number in range(300):
        parent = rng.choice(posts)["id"] if posts and rng.random() < 0.9 else None
        posts.append(reply(str(number), parent, number // 20))
        roots[str(number)] = roots.get(parent, str(number))
    rng.shuffle(posts)
    write(tmp_path / "a.jsonl", jsonl(posts[:100]))
    write(tmp_path / "b.jsonl", jsonl(posts[100:]))
    result = record(tmp_path, POSTS, infer_key=True)
    assert dict(result.events.select("id", "thread_id").rows()) == roots


def test_sessions_are_cut_by_user_and_idle_time_in_any_order(tmp_path):
    visits = [("a", 0), ("b", 5), ("a", 1800), ("a", 3601), ("a", 3602)]
    events = [{"user": user, "timestamp": time, "action": "query"} for user, time in visits]
    first, second = "a@1970-01-01T00:00:00Z", "a@1970-01-01T01:00:01Z"
    expected = [first, "b@1970-01-01T00:00:05Z", first, second, second]
    newest_first = write(tmp_path / "log.jsonl", jsonl(events[::-1]))
    assert record(newest_first, infer_key=True).column("session_id") == expected
    assert decode(jsonl(events), infer_key=True, size=2).column("session_id") == expected


@pytest.mark.parametrize("name", ["ubi", "sowiport"])
def test_a_recording_gives_what_live_input_gives_in_order(tmp_path, monkeypatch, name):
    monkeypatch.setattr(recorded, "_KEYED_AT_ONCE", 23)
    rng = random.Random(0)
    rows = sorted((rng.randrange(60) * 600, rng.choice("abcdefghijklmnopqrst")) for _ in range(300))
    if name == "ubi":
        content = jsonl({"client_id": u, "timestamp": t, "user_query": "x"} for t, u in rows)
    else:
        lines = (f"{time},{user},{time},search\n" for time, user in rows)
        content = "log_id,session_id,date,mapping_action_label\n" + "".join(lines)
    result = record(write(tmp_path / "log", content), format=name)
    assert result == decode(content, format=name)
    assert result.events["session_id"].n_unique() > 100 or result.counts.ignored


def test_an_event_needs_a_session_or_a_user():
    result = decode(jsonl([{"timestamp": 1, "action": "query"}]), infer_key=True)
    assert result.reasons == {1: "needs session_id or user"}


def test_memory_is_bounded_and_a_recent_parent_that_is_forgotten_is_counted(monkeypatch):
    monkeypatch.setattr(following, "MAX_FOLLOWED", 2)
    posts = [
        reply("a", "r", 0),
        *(reply(name, "r", 10_000) for name in "bcd"),
        reply("e", "b", 10_000),
    ]
    result = decode(jsonl(posts), POSTS, infer_key=True)
    assert result.column("thread_id") == ["r", "r", "r", "r", "b"]
    assert result.counts.evicted == 2  # Not `a`, which had been idle past the timeout.


def test_changes_bring_a_copy_up_to_date(monkeypatch):
    monkeypatch.setattr(following, "MAX_FOLLOWED", 3)
    decoder, copy = (Decoder(SEARCH, InputSettings(infer_key=True)) for _ in range(2))
    assert not decoder.stateless
    for users in ("ab", "ba", "cdea", "eec"):
        values = [jsonl([{"user": user, "timestamp": 1, "action": "query"}]) for user in users]
        decoder.records(values, "topic")
        copy.apply(decoder.changes())
        assert decoder.changes() == b""
        assert copy.save() == decoder.save()


def test_state_of_this_release_opens_and_other_state_is_refused():
    saved = b"\x83\xaeformat_version\x01\xa5links\x91\x92\xa1a\x92\xa1r\x00\xa6tables\x80"
    decoder = Decoder(POSTS, InputSettings(infer_key=True))
    decoder.restore(saved)
    assert decoder.lines(jsonl([reply("b", "a", 1)]), "in", 1).events["thread_id"].item() == "r"
    for damaged in (saved[:-3], saved.replace(b"\x01", b"\x02")):
        with pytest.raises(InputError, match="saved state"):
            decoder.restore(damaged)
