import json

import pytest

from stream_hmm.errors import InputError
from stream_hmm.search.events import schema_with
from stream_hmm.stream.schema import Number
from tests.formats.reading import NOON, POSTS, SEARCH, decode, jsonl, micros, record, write


def shape(result):
    return result.events.select("thread_id", "id", "parent_id", "text").rows()


def tweet(number, parent=None, **fields):
    return {
        "id": float(number),
        "id_str": str(number),
        "in_reply_to_status_id_str": parent and str(parent),
        "created_at": "Tue Mar 05 12:00:00 +0000 2024",
        "text": "short",
        "user": {"followers_count": 5, "verified": True},
    } | fields


def test_x_v1_follows_parents_and_ignores_what_is_no_post():
    lines = [
        tweet(1, extended_tweet={"full_text": "long"}),
        b"\r",
        [tweet(2, 1), tweet(3, 2, created_at="soon")],
        {"statuses": [tweet(4, 2), tweet(5, 99)], "search_metadata": {}},
        tweet(6, retweeted_status=tweet(1)),
        {"delete": {"status": {"id_str": "1"}}},
        {"limit": {"track": 3}},
    ]
    result = decode(jsonl(lines), POSTS, format="x-v1")
    assert shape(result) == [
        *(("1", "1", None, "long"), ("1", "2", "1", "short")),
        *(("1", "4", "2", "short"), ("99", "5", "99", "short")),
    ]
    assert result.events.row(0, named=True).items() >= {
        "created_at": micros(NOON), "user.followers": 5, "user.verified": True
    }.items()  # fmt: skip
    assert result.counts.ignored == {"blank line": 1, "repost": 1, "delete": 1, "notice": 1}
    assert [(r.position, json.loads(r.raw)["id_str"]) for r in result.rejects] == [(3, "3")]
    assert result == decode(jsonl(lines), POSTS, format="x-v1", size=1)


def test_x_v2_pages_streams_and_flattened_posts_agree():
    author = {"id": "9", "public_metrics": {"followers_count": 5, "following_count": 6}}
    references = [{"type": "quoted", "id": "7"}, {"type": "replied_to", "id": "1"}]
    reply = {"id": "2", "conversation_id": "1", "author_id": "9", "created_at": NOON, "text": "a"}
    lines = [
        {"data": [reply | {"referenced_tweets": references}], "includes": {"users": [author]}},
        {"data": reply | {"referenced_posts": references}, "includes": {"users": [author]}},
        reply | {"referenced_tweets": references, "author": author},
        reply | {"referenced_tweets": [{"type": "retweeted", "id": "7"}]},
        {"data": {"delete": {"tweet": {"id": "2"}}}},
        {"errors": [{"title": "operational-disconnect"}]},
        {"meta": {"result_count": 0}},
    ]
    result = decode(jsonl(lines), POSTS, format="x-v2")
    assert shape(result) == [("1", "2", "1", "a")] * 3
    assert result.events.select("user.followers", "user.friends").rows() == [(5, 6)] * 3
    assert result.counts.ignored == {"repost": 1, "delete": 1, "message without a post": 2}


def test_jetstream_names_posts_by_uri():
    def commit(rkey, collection="app.bsky.feed.post", operation="create", **record):
        change = {"operation": operation, "collection": collection, "rkey": rkey, "record": record}
        return {"did": "did:x", "time_us": micros(NOON), "kind": "commit", "commit": change}

    root, middle, leaf = (f"at://did:x/app.bsky.feed.post/{rkey}" for rkey in "abc")
    lines = [
        commit("a", text="one", createdAt="1999-01-01T00:00:00Z"),
        commit("c", text="", reply={"root": {"uri": root}, "parent": {"uri": middle}}),
        commit("d", "app.bsky.feed.like"),
        commit("a", operation="delete"),
        {"did": "did:x", "time_us": 1, "kind": "identity"},
    ]
    result = decode(jsonl(lines), POSTS, format="jetstream")
    assert shape(result) == [(root, root, None, "one"), (root, leaf, middle, "")]
    assert result.column("created_at") == [micros(NOON)] * 2
    assert result.counts.ignored == {"like": 1, "delete": 1, "account or identity": 1}


def test_mastodon_turns_html_into_text_in_every_wrapping():
    def status(number, parent=None, content="<p>&#120;</p>", **fields):
        return {
            "id": number,
            "in_reply_to_id": parent,
            "created_at": NOON,
            "content": content,
        } | fields

    html = (
        '<p><a href="https://example.org">@<span>al</span></a> 1 &lt; 2<br />&amp;lt;</p><p>b</p>'
    )
    lines = [
        {"ancestors": [status(1, content=html)], "descendants": [status("2", "1")]},
        {"event": "update", "payload": json.dumps(status(3, 2))},
        {"event": "delete", "payload": "3"},
        *(b":thump", b"event: update", b"data: " + json.dumps(status(4, 3)).encode()),
        status(5, reblog=status(1)),
    ]
    result = decode(jsonl(lines), POSTS, format="mastodon")
    assert shape(result)[0] == ("1", "1", None, "@al 1 < 2\n&lt;\n\nb")
    assert shape(result)[1:] == [("1", str(n), str(n - 1), "x") for n in (2, 3, 4)]
    assert result.counts.ignored == {"message without a post": 3, "repost": 1}


def test_reddit_reads_dumps_and_trees():
    def listing(*things):
        return {
            "kind": "Listing",
            "data": {"children": [{"kind": k, "data": d} for k, d in things]},
        }

    def comment(name, parent, **fields):
        return {
            "id": name,
            "link_id": "t3_a",
            "parent_id": parent,
            "body": "b",
            "created_utc": 5.0,
        } | fields

    submission = {"id": "a", "title": "Title", "selftext": "More", "created_utc": "4"}
    replies = listing(("t1", comment("c", "t1_b", replies="")), ("more", {"children": ["z"]}))
    tree = [listing(("t3", submission)), listing(("t1", comment("b", "t3_a", replies=replies)))]
    expected = [("a", "a", None, "Title\n\nMore"), ("a", "b", "a", "b"), ("a", "c", "b", "b")]
    result = decode(jsonl([tree]), POSTS, format="reddit")
    assert (shape(result), result.counts.ignored) == (expected, {"stub for more comments": 1})
    dump = [submission, comment("b", "t3_a"), comment("c", "t1_b")]
    assert shape(decode(jsonl(dump), POSTS, format="reddit")) == expected


def test_ubi_joins_queries_and_events_by_client_and_fills_further_fields():
    click = {"client_id": "c", "session_id": "x", "timestamp": 61, "action_name": "click"}
    lines = [
        {"index": {"_index": "ubi_queries"}},
        {"client_id": "c", "timestamp": 60, "user_query": "tea"},
        click | {"user_query": "tea", "event_attributes": {"dwell": 3}},
        {"_source": click | {"action_name": "share", "timestamp": 9000}},
    ]
    result = decode(jsonl(lines), schema_with({"event_attributes.dwell": Number}), format="ubi")
    assert result.events.select("session_id", "action", "event_attributes.dwell").rows() == [
        ("c@1970-01-01T00:01:00Z", "query", None),
        ("c@1970-01-01T00:01:00Z", "abstract", 3),
        ("c@1970-01-01T02:30:00Z", "share", None),
    ]
    assert result.counts.ignored == {"bulk instruction": 1}


def test_sowiport_rows_of_one_log_id_are_one_action(tmp_path):
    content = """\
log_id	session_id	date	action_length	mapping_action_label
1	s	2014-11-13 14:14:01	7	goto_home
1	s	2014-11-13 14:14:01	7	search_advanced
1	s	2014-11-13 14:14:01	7	search
2	s	2014-11-13 14:14:08	-1	export_bib
"""
    recorded = record(write(tmp_path / "log.tsv", content))
    expected = [("goto_home", 7), ("query", 7), ("mark", None)]
    assert recorded.events.select("action", "duration").rows() == expected
    assert recorded == decode(content, format="sowiport", size=1)


def test_the_wrong_format_is_told_the_right_one(tmp_path):
    path = write(tmp_path / "tweets.jsonl", jsonl([tweet(1)]))
    assert shape(record(path, POSTS)) == [("1", "1", None, "short")]
    for chosen in ("jsonl", "reddit"):
        with pytest.raises(
            InputError, match=r"no .*thread_id.*Fields found: id, id_str.*--format x-v1"
        ):
            record(path, POSTS, format=chosen)
    with pytest.raises(InputError, match="format x-v1, for a monitor of events with a thread_id"):
        record(path, SEARCH)
    with pytest.raises(InputError, match="this monitor needs a session_id"):
        record(path, SEARCH, format="x-v1")


@pytest.mark.parametrize(
    ("name", "schema", "events", "ignored", "rejected"),
    [
        ("bluesky-jetstream/expected_v1.jsonl", POSTS, 17, 135, 0),
        ("mastodon/context.json", POSTS, 3, 0, 0),
        ("mastodon/public_timeline.json", POSTS, 20, 0, 0),
        ("mastodon/tag.json", POSTS, 20, 0, 0),
        ("twitter-v2/flat.jsonl", POSTS, 53, 47, 0),
        ("twitter-v2/noflat.jsonl", POSTS, 53, 47, 0),
        ("twitter-v2/streaming_output_with_error.jsonl", POSTS, 7, 0, 1),
        ("twitter-v2", POSTS, 113, 97, 1),
        ("sowiport/figure-4.1.tsv", SEARCH, 23, 3, 0),
        ("ubi/simulated.ndjson.gz", SEARCH, 3921, 3921, 0),
    ],
)
def test_each_public_sample_is_read_as_it_is(shared_data, name, schema, events, ignored, rejected):
    result = record(shared_data / "formats" / name, schema)
    assert len(result.events) == events
    assert (sum(result.counts.ignored.values()), result.counts.rejected) == (ignored, rejected)
