import pytest

from stream_hmm.errors import InputError
from stream_hmm.formats.labels import with_labels
from tests.formats.reading import POSTS, post, write

EVENTS = POSTS.frame(
    [post(thread_id="2", event="flood"), post(thread_id="3"), post(thread_id="1", is_rumour=False)],
    labels=True,
)


@pytest.mark.parametrize(
    "table",
    [
        "Thread ID;Is rumour;Weight\n1;YES;0,5\n2;non-rumour;\n2;0;\n9;1;\n",
        '{"thread_id": 1, "is_rumour": true, "weight": 0.5}\n{"thread_id": 2, "is_rumour": false}',
    ],
)
def test_labels_are_joined_by_key_and_leave_other_labels_alone(tmp_path, table):
    labelled = with_labels(EVENTS, write(tmp_path / "labels", table), POSTS)
    assert labelled.columns == [*EVENTS.columns, "weight"]
    assert labelled.select("thread_id", "is_rumour", "event", "weight").rows() == [
        *(("2", False, "flood", None), ("3", None, None, None), ("1", True, None, 0.5))
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("thread,is_rumour\n1,1\n", "no thread_id. Fields found: thread, is_rumour"),
        ("thread_id,label\n1,1\n", "needs a column is_rumour or veracity"),
        ("thread_id,is_rumour\n1,1\n2,maybe\n", "labels.csv:3: is_rumour"),
        ("thread_id,is_rumour\n1,1\n1,0\n", "1 has rows that disagree"),
        ("thread_id,is_rumour\n7,1\n", "no thread_id in it, such as 7, is in the input"),
    ],
)
def test_a_table_that_would_mislabel_is_refused(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        with_labels(EVENTS, write(tmp_path / "labels.csv", table), POSTS)
