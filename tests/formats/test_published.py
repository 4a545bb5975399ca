import json
import shutil
from pathlib import Path

import pytest

from tests.formats.reading import POSTS, record, write

LABELS = ("id", "thread_id", "parent_id", "stance", "is_rumour", "veracity", "event", "split")


def put_tweet(thread, folder, number, parent=None):
    tweet = {
        "id_str": str(number),
        "in_reply_to_status_id_str": parent,
        "created_at": f"Tue Mar 05 12:00:{number:02} +0000 2024",
        "text": "words",
    }
    write(thread / folder / f"{number}.json", json.dumps(tweet, indent=1))


@pytest.mark.parametrize("packed", [False, True])
def test_pheme_takes_its_labels_from_folders_and_annotations(tmp_path, packed):
    event = tmp_path / "pheme" / "flood-all-rnr-threads"
    rumour, other = event / "rumours" / "1", event / "non-rumours" / "5"
    for folder, number, parent in [
        ("source-tweets", 1, None),
        ("reactions", 1, None),
        ("reactions", 2, None),
        ("reactions", 3, "99"),
    ]:
        put_tweet(rumour, folder, number, parent)
    put_tweet(other, "source-tweet", 5)
    write(rumour / "annotation.json", '{"misinformation": "1"}')
    write(rumour / "structure.json", '{"1": {}}')
    write(rumour / "reactions" / "._2.json", b"\0")
    write(rumour / "reactions" / "4.json", '{"id_str": ')
    path = event.parent
    if packed:
        path = Path(shutil.make_archive(tmp_path / "all", "xztar", path))
    result = record(path, POSTS, labels=True)
    assert result.events.select(LABELS).rows() == [
        ("1", "1", None, None, True, "false", "flood", None),
        ("2", "1", "1", None, True, "false", "flood", None),
        ("3", "1", "99", None, True, "false", "flood", None),
        ("5", "5", None, None, False, None, "flood", None),
    ]
    assert (result.counts.duplicate, result.counts.records) == (1, 2)
    assert result.rejects[0].source.endswith("rumours/1/reactions/4.json")


def test_rumoureval_takes_its_labels_from_the_answer_keys(tmp_path):
    put_tweet(tmp_path / "twitter-english" / "flood" / "1", "source-tweet", 1)
    put_tweet(tmp_path / "twitter-english" / "flood" / "1", "replies", 2, "1")
    key = {"subtaskaenglish": {"1": "support", "2": "deny"}, "subtaskbenglish": {"1": "true"}}
    write(tmp_path / "dev-key.json", json.dumps(key))
    result = record(tmp_path, POSTS, labels=True, format="rumoureval")
    assert result.events.select(LABELS).rows() == [
        ("1", "1", None, "support", True, "true", "flood", "dev"),
        ("2", "1", "1", "deny", True, "true", "flood", "dev"),
    ]


def test_the_published_archive_equals_its_independent_conversion(shared_data):
    archive, converted = (
        record(shared_data / "rumours" / f"rumoureval2019-train-dev.{suffix}", POSTS, labels=True)
        for suffix in ("tar.xz", "jsonl.gz")
    )
    assert archive.events.equals(converted.events)
