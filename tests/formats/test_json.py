import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_hmm.errors import InputError
from stream_hmm.formats.decoder import Decoder
from stream_hmm.formats.limits import MAX_NESTING
from stream_hmm.formats.settings import InputSettings
from stream_hmm.formats.wire import encode
from tests.formats.reading import NOON, POSTS, SEARCH, decode, event, jsonl, post

WRONG = st.sampled_from([None, {}, {"a": 1}, [], ["a"], "", "x" * 1025])
STRINGS = WRONG | st.booleans() | st.text(max_size=5) | st.integers(-(2**70), 2**70)
STRINGS |= st.sampled_from(["true", "[]", "{}", "[sic]"])
NUMBERS = WRONG | st.integers(-5, 2**65) | st.floats(allow_nan=False, allow_infinity=False)
NUMBERS |= st.sampled_from(["1.5", " 2 ", "1,5", "nan", "inf", "-1", "1e3"])
FLAGS = WRONG | st.booleans() | st.sampled_from([0, 1, 2, 1.0, "yes", "No", "TRUE", "maybe"])
TIMES = WRONG | st.booleans() | st.integers(0, 1_700_000_000)
TIMES |= st.sampled_from(
    [
        *(NOON, "2024-03-05 12:00:00", "2024-03-05T12:00", "2024-03-05", "2024-02-30T12:00:00Z"),
        *("2024-03-05T12:00:00.1234567+05:30", "2024-03-05t12:00:00,5z", "2024-03-05T25:00:00Z"),
        *(1_700_000_000_123, 1_700_000_000.25, "1700000000", "noon"),
    ]
)


def spoiled(sound, values):
    """Sound events, with a field or two replaced."""
    change = st.sampled_from(list(values)).flatmap(lambda n: st.tuples(st.just(n), values[n]))
    return st.lists(st.lists(change, max_size=2).map(lambda c: sound | dict(c)), min_size=1)


def check_against_schema(records, schema, labels):
    rows, refused = [], {}
    for line, record in enumerate(records, 1):
        try:
            rows.append(schema.read(record, labels=labels))
        except InputError as error:
            refused[line] = str(error)
    result = decode(jsonl(records), schema, labels=labels)
    assert list(result.reasons) == list(refused)
    assert result.events.equals(pl.from_dicts(rows, schema=schema.dtypes(labels=labels)))


@given(
    spoiled(
        event(), {"session_id": STRINGS, "timestamp": TIMES, "duration": NUMBERS, "user": STRINGS}
    )
)
def test_search_events_meet_the_fate_that_the_schema_gives_them(records):
    check_against_schema(records, SEARCH, labels=False)


AUTHORS = st.fixed_dictionaries(
    {}, optional={"friends": NUMBERS, "verified": FLAGS, "created_at": TIMES}
)


@given(
    spoiled(
        post(), {"id": STRINGS, "text": STRINGS, "user": STRINGS | AUTHORS, "is_rumour": FLAGS}
    ),
    st.booleans(),
)
def test_posts_meet_the_fate_that_the_schema_gives_them(records, labels):
    check_against_schema(records, POSTS, labels)


BAD_LINES = [
    (b'{"session_id": "s", "timest', "invalid JSON"),
    (b'{"a": 1,}', "invalid JSON"),
    (b'{"a": NaN}', "invalid JSON"),
    (b'{"a": 1}{"a": 2}', "invalid JSON"),
    (b"[1]", "not a JSON object"),
    (b'{"a": "\xff"}', "not UTF-8"),
    (jsonl([event(session_id="\ud83d")]).strip(), "surrogate"),
    (b'{"a": 1' + b"0" * 50 + b"}", "out of range"),
    (b'{"a":' * 50_000 + b"1" + b"}" * 50_000, f"nested over {MAX_NESTING}"),
    (jsonl([event(action=["query"])]).strip(), "action: Input should be a valid string"),
    (jsonl([event(duration=-1)]).strip(), "duration: Input should be greater than or equal to 0"),
    (jsonl([event(timestamp="2999-01-01T00:00:00Z")]).strip(), "more than a day in the future"),
    (b"{}", "session_id: Field required"),
]


@pytest.mark.parametrize(("line", "reason"), BAD_LINES, ids=[reason for _, reason in BAD_LINES])
def test_a_bad_line_is_rejected_with_its_place_reason_and_bytes(line, reason):
    result = decode(jsonl([event(user="a"), b"", line, event(user="b")]))
    (reject,) = result.rejects
    assert (reject.source, reject.position, reject.raw) == ("in", 3, line)
    assert reason in reject.reason
    assert result.column("user") == ["a", "b"]
    assert (result.counts.rejected, result.counts.ignored) == (1, {"blank line": 1})


ODD_LINES = [
    *(event(session_id=1.0, duration=3), event(duration="0.1"), event(timestamp=1_700_000_000.5)),
    *(event(timestamp="2024-03-05T12:00:00.250Z"), event(timestamp="2024-03-05 12:00:01"), event()),
    b'{"session_id": "a", "session_id": "b", "timestamp": 5, "action": "query"}',
    b'\xef\xbb\xbf {"session_id": "a", "timestamp": 5, "action": "query"} \r',
    b" \t",
]


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(ODD_LINES + [line for line, _ in BAD_LINES]), min_size=1, max_size=9)
)
def test_a_line_reads_the_same_whatever_lines_share_its_chunk(lines):
    content = jsonl([*lines, event(padding="x" * 100_000)])
    assert decode(content) == decode(content, size=1)


def test_broken_lines_cannot_complete_each_other():
    sound = json.dumps(event()).encode()
    lines = [sound[:-1] + b', "a": [{}', b"{}]}", sound + b"," + sound]
    assert list(decode(jsonl(lines)).reasons) == [1, 2, 3]
    assert list(decode(jsonl(lines[:2])).reasons) == [1, 2]


def test_nesting_up_to_the_limit_and_brackets_in_text_are_read():
    deep = json.loads("[" * (MAX_NESTING - 1) + "]" * (MAX_NESTING - 1))
    result = decode(jsonl([event(extra=deep), event(task='\\"' + "[" * 999), event(extra=[deep])]))
    assert list(result.reasons) == [3]


def test_a_numeric_id_keeps_every_digit():
    result = decode(jsonl([post(thread_id=2**64 + 1, id=1380242611781386245)]), POSTS)
    assert result.events.row(0)[:2] == ("18446744073709551617", "1380242611781386245")


def test_a_malformed_label_matters_only_where_labels_are_read():
    content = jsonl([post(is_rumour={"a": 1})])
    assert len(decode(content, POSTS).events) == 1
    assert "is_rumour" in decode(content, POSTS, labels=True).reasons[1]


def test_a_mapping_reaches_nested_fields_and_keys_with_dots():
    fields = {"session_id": "visit.id", "timestamp": "@at", "user": "user.name"}
    nested = {"visit": {"id": 7}, "@at": NOON, "action": "query", "user": {"name": "ann"}}
    dotted = {"visit.id": 8, "@at": NOON, "action": "query", "visit": "x"}
    result = decode(jsonl([nested, dotted]), fields=fields)
    assert result.events.select("session_id", "user").rows() == [("7", "ann"), ("8", None)]


def test_a_mapping_written_backwards_is_refused():
    with pytest.raises(InputError, match=r"'sid' is not one of session_id.*on the left"):
        Decoder(SEARCH, InputSettings(fields={"sid": "session_id"}))


def test_messages_may_be_indented_empty_or_bad():
    broken = b'{"session_id": "a\nb", "timestamp": 1, "action": "query"}'
    values = [None, json.dumps(event(), indent=2).encode(), broken, jsonl([event()])]
    decoded = Decoder(SEARCH, InputSettings()).records(values, "topic")
    assert decoded.rows.tolist() == [1, 3]
    assert [(reject.position, reject.raw) for reject in decoded.rejects] == [(2, broken)]
    assert decoded.counts.records == 2


def test_encoded_events_decode_to_themselves_without_labels():
    author = {"followers": 3, "verified": True, "created_at": "2020-01-01T00:00:00.000001Z"}
    posts = [post(user=author, text='"\n\x1b😀', is_rumour=True), post(stance="deny", text=None)]
    lines = encode(POSTS.frame(posts, labels=True), POSTS).to_list()
    assert "is_rumour" not in lines[0]
    assert json.loads(lines[1])["user"] is None
    assert decode("\n".join(lines), POSTS).events.equals(POSTS.frame(posts))
