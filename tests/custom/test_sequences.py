import numpy as np
import pytest
from pydantic import ValidationError

from stream_hmm.custom.sequences import read_sequences
from stream_hmm.custom.settings import CustomSettings
from stream_hmm.errors import InputError
from tests.custom.logs import event, frame


def read(events, **settings):
    settings = CustomSettings(**settings)
    return read_sequences(frame(settings, events), settings)


def spelt(sequences):
    return [sequences.symbols[code] for code in sequences.codes]


FIXATIONS = [
    event(0, "result", duration=0.2),
    event(1, "query", duration=0.3),
    event(2, "result", duration=0.079),
    event(3, "query", duration=0.08),
    event(4, "result"),
    event(6, "result", duration=0.5),
    event(7, "basket", duration=0.1),
]


def test_kept_repeats_have_their_own_durations():
    sequences = read(FIXATIONS, min_duration_s=0.08)
    assert spelt(sequences) == ["result", "query", "query", "result", "result", "basket"]
    assert sequences.durations.tolist() == [0.2, 0.3, 0.08, 2, 0.5, 0.1]
    assert sequences.counts.ignored == {"under 0.08 s": 1}


def test_collapsed_repeats_last_for_their_sum_from_the_first_query():
    sequences = read(FIXATIONS, min_duration_s=0.08, repeats="collapse", start_at="query")
    assert spelt(sequences) == ["query", "result", "basket"]
    assert sequences.durations == pytest.approx([0.38, 2.5, 0.1])


def test_a_last_action_that_states_no_duration_has_none():
    for repeats in ("keep", "collapse"):
        durations = read([event(0, "a"), event(3, "b")], repeats=repeats).durations
        np.testing.assert_array_equal(durations, [3, np.nan])


def test_the_first_rule_that_holds_comes_before_the_action():
    symbols = {
        "box": {"x": {"at_least": 0, "below": 100}, "y": {"below": 50}},
        "list": [{"x": {"at_least": 0}, "page": ["serp", "more"]}, "scroll"],
    }
    events = [
        event(0, x=0, y=49, page="serp"),
        event(1, x=100, y=49, page="SERP"),
        event(2, "scroll", x=5, y=5),
        event(3, "Scroll"),
        event(4, "box"),
        event(5, x=100, y=49, page="home"),
        event(6, "blink"),
    ]
    sequences = read(events, symbols=symbols)
    assert spelt(sequences) == ["box", "list", "box", "list", "box"]
    assert sequences.counts.ignored == {"no rule holds": 1, "blink": 1}


def test_rules_test_flags_and_single_numbers():
    symbols = {"blink": {"valid": False}, "first": {"area": 0}, "second": {"area": 1}}
    events = [event(0, area=1, valid=True), event(1, area=1, valid=False), event(2, area=0)]
    assert spelt(read([*events, event(3, area=1.5)], symbols=symbols)) == [
        "second",
        "blink",
        "first",
    ]


def test_a_key_that_returns_after_the_timeout_is_a_new_session_with_its_own_label():
    events = [event(0, "a"), event(1, "a", label="x"), event(5000, "a", label="y")]
    sequences = read([*events, event(2, "a", "t"), event(3, "buy", "t", label="z")], symbols=["a"])
    assert sequences.lengths.tolist() == [2, 1, 1]
    assert sequences.sessions["label"].to_list() == ["x", "z", "y"]


def test_labels_may_be_flags_and_actions_numbers():
    events = [
        event(0, 7, "s", label=True),
        event(1, 8, "t", label=False),
        event(2, 7, "u", label=" "),
    ]
    sequences = read(events, symbols={"seven": 7, "more": [8, 9]})
    assert spelt(sequences) == ["seven", "more", "seven"]
    assert sequences.sessions["label"].to_list() == ["true", "false", None]


def test_no_user_is_in_two_folds():
    sequences = read([event(n, "a", f"s{n}", user=f"u{n % 7}") for n in range(30)])
    folds = sequences.folds(3, seed=0)
    assert np.sum(folds, axis=0).tolist() == [1] * 30
    assert sum(sequences.take(fold).participants.n_unique() for fold in folds) == 7
    assert len(sequences.folds(None, seed=0)) == 7


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"symbols": ["z"]}, r"no event is a symbol.*result \(4\)"),
        ({"start_at": "search"}, "'search' is not one of basket, query, result"),
    ],
)
def test_a_log_that_does_not_fit_is_explained(settings, cause):
    with pytest.raises(InputError, match=cause):
        read(FIXATIONS, **settings)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"symbols": ["a", "A"]}, "stands for both"),
        ({"symbols": {"a": "x", "b": "x"}}, "stands for both"),
        ({"symbols": {"a": {"x": "1"}, "b": {"x": {"below": 1}}}}, "two kinds of value"),
        ({"symbols": {"a": {"label": "yes"}}}, "cannot read label"),
        ({"numbers": {"duration": "gamma"}}, "meaning of its own"),
        ({"numbers": {"weight": "gamma"}}, "another name"),
        ({"symbols": {"a": {"x": {"min": 1}}}}, r"1 validation error.*\n.*x.table.min"),
        ({"states": 0}, "from 1 to 64"),
        ({"states": {"a": {"next": "b"}}}, "not a state"),
    ],
)
def test_contradictory_settings_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        CustomSettings(**settings)
