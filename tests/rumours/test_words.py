import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_hmm.rumours.words import BUCKETS, BYTES_READ, hash_words, score_words


def hashed(texts, source=False):
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)])
    utf8 = np.frombuffer(b"".join(encoded), np.uint8)
    return hash_words(utf8, offsets, np.full(len(texts), source))


def features(text, source=False):
    return set(hashed([text], source)[0].tolist())


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("reported", "reports"),
        ("don't", "don\u2019t"),
        ("see http://a.example/x?y=1", "see https://b.example"),
        ("@one hello", "@two hello"),
        ("12 dead", "340 dead"),
        ("this &amp; that", "this & that"),
        ("\u201cquoted\u201d", '"quoted"'),
        ("again again again", "again"),
        ("a" * BYTES_READ + " unread", "a" * BYTES_READ),
    ],
)
def test_spellings_of_one_thing_share_their_features(one, other):
    assert features(one) == features(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ship", "shop"),
        ("Ship", "SHIP"),
        ("\u043c\u0438\u0440", "\u043c\u0430\u0439"),
        ("火", "水"),
    ],
)
def test_different_words_differ(one, other):
    assert features(one) != features(other)


def test_only_a_source_post_has_word_order():
    assert features("dog bites man") == features("man bites dog")
    assert features("dog bites man", True) != features("man bites dog", True)


def test_words_that_play_one_part_share_a_feature():
    assert features("hoax") & features("bogus")
    assert not features("hoax") & features("bread")


def test_the_hash_that_stored_models_rely_on_is_fnv_1a():
    assert features("a") == {256 + 0xE40C292C % (BUCKETS - 256)}


@given(st.lists(st.text(max_size=40) | st.text("#@&'/:hA1 \u2019", max_size=9), max_size=6))
def test_a_text_is_hashed_alike_whatever_its_neighbours(texts):
    buckets, starts = hashed(texts, source=True)
    for text, first, stop in zip(texts, starts, starts[1:], strict=False):
        assert sorted(buckets[first:stop].tolist()) == sorted(features(text, True))


def test_scores_are_linear_in_unit_length_features():
    rng = np.random.default_rng(0)
    weights, bias = rng.normal(size=(2, BUCKETS, 3)).astype(np.float32), rng.normal(size=(2, 3))
    scores = score_words(*hashed(["Is it so?", " "]), np.zeros(2, bool), weights, bias)
    present = list(features("Is it so?"))
    expected = weights[0, present].sum(axis=0, dtype=float) / len(present) ** 0.5 + bias[0]
    assert scores[0] == pytest.approx(expected)
    assert np.isnan(scores[1]).all()
