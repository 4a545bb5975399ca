import json

import numpy as np
import polars as pl
import pytest

from stream_hmm.errors import InputError
from stream_hmm.rumours.heads import balance
from stream_hmm.rumours.model import RumourModel
from stream_hmm.rumours.settings import RumourSettings
from stream_hmm.rumours.training import train
from tests.rumours.invented import frame, labelled_posts, of_type, outputs

EVENTS = frame(labelled_posts(40))
UNSEEN = labelled_posts(40, seed=5)
TRUTH = {post["thread_id"]: post for post in UNSEEN}


def fitted(events, **training):
    quick = {"states": 2, "iterations": 3} | training
    return train(events, RumourSettings(training=quick))


def accuracy(model, posts=UNSEEN):
    closed = of_type("closed", outputs(posts, model))
    return np.mean([each["flagged"] == TRUTH[each["thread_id"]]["is_rumour"] for each in closed])


def without(*names, events=EVENTS):
    return events.with_columns(pl.lit(None, events.schema[name]).alias(name) for name in names)


def test_flags_stances_and_verdicts_are_right_on_unseen_threads(trained):
    assert accuracy(trained) >= 0.95
    said = outputs(UNSEEN, trained, emit="all")
    assert [s["stance"] for s in of_type("score", said)] == [post["stance"] for post in UNSEEN]
    judged = [each for each in of_type("closed", said) if each["veracity"]]
    assert len(judged) >= 10
    assert np.mean([c["veracity"] == TRUTH[c["thread_id"]]["veracity"] for c in judged]) >= 0.9


def test_shuffled_labels_give_no_confidence():
    events = frame(labelled_posts(200)).with_columns(
        is_rumour=pl.col("thread_id").str.slice(1).cast(int) % 7 < 3, veracity=pl.lit(None, str)
    )
    closed = of_type("closed", outputs(UNSEEN, fitted(events)[0]))
    assert max(abs(each["p_rumour"] - 3 / 7) for each in closed) < 0.2


def test_training_repeats_exactly_and_survives_a_file(tmp_path):
    model = fitted(EVENTS)[0]
    model.save(tmp_path / "model.json")
    loaded = RumourModel.load(tmp_path / "model.json")
    assert loaded.fingerprint == model.fingerprint == fitted(EVENTS)[0].fingerprint
    assert "zorp" not in (tmp_path / "model.json").read_text()


def test_bare_data_trains_and_says_what_is_missing():
    model, report = fitted(
        without("event", "stance", "veracity", "user.followers", "user.verified")
    )
    assert accuracy(model) >= 0.9
    assert (model.stance, model.veracity) == (RumourModel.bundled().stance, None)
    for phrase in ("held out by time", "bundled stance model", "no verdicts"):
        assert phrase in " ".join(report.notes)


def test_stances_alone_are_enough():
    events = frame(labelled_posts(120))
    model = fitted(without("text", "user.followers", "user.verified", events=events))[0]
    assert accuracy(model, [post | {"text": None} for post in UNSEEN]) >= 0.9


@pytest.mark.parametrize(
    "events",
    [
        frame(labelled_posts(4)),
        frame(labelled_posts(60, rumour_every=30)),
        EVENTS.filter(pl.col("parent_id").is_null()),
        EVENTS.filter(pl.col("parent_id").is_not_null()),
        EVENTS.with_columns(created_at=pl.lit(0, pl.Int64)),
        EVENTS.with_columns(event=pl.col("is_rumour").cast(pl.String)),
    ],
    ids=["tiny", "lopsided", "no replies", "no sources", "one instant", "an event a class"],
)
def test_awkward_data_gives_a_model_that_ranks_rumours_first(events):
    closed = of_type("closed", outputs(UNSEEN, fitted(events)[0]))
    rumours, others = (
        np.mean([c["p_rumour"] for c in closed if TRUTH[c["thread_id"]]["is_rumour"] == side])
        for side in (True, False)
    )
    assert 1 > rumours > others > 0


def test_rumours_alone_keep_the_bundled_detector():
    model, report = fitted(EVENTS.filter("is_rumour"))
    assert model.detector == RumourModel.bundled().detector
    assert model.veracity.classes == ("true", "false", "unverified")
    assert "bundled detector" in " ".join(report.notes)
    assert len(of_type("closed", outputs(UNSEEN, model))) == 40


def test_a_class_with_unverified_claims_is_not_called_false():
    assert fitted(EVENTS, veracity="binary")[0].veracity.classes == ("true", "not_true")
    settled = EVENTS.filter(pl.col("veracity").ne_missing("unverified"))
    assert fitted(settled, veracity="binary")[0].veracity.classes == ("true", "false")


def test_weights_set_the_base_rate_and_unlabelled_threads_are_left_out():
    unlabelled = pl.col("thread_id").is_in(["t0", "t1"])
    events = without("veracity", "event").with_columns(
        is_rumour=pl.when(~unlabelled).then("is_rumour"),
        weight=pl.when(~pl.col("is_rumour")).then(9.0),
    )
    model, report = fitted(events)
    assert model.detector.base_rate == pytest.approx(0.1)
    assert report.tables["data"].rows[0]["threads"] == 38


def test_the_thesis_model_is_a_plain_likelihood_ratio_over_its_stances():
    model = fitted(EVENTS, evidence=["stance"], calibrate=False, stances=["support", "deny"])[0]
    before = {}
    for score in of_type("score", outputs(UNSEEN, model, emit="all")):
        ratio = score["log_likelihood"]["rumour"] - score["log_likelihood"]["non_rumour"]
        assert score["log_odds"] == pytest.approx(ratio, abs=1e-5)
        if score["stance"] in ("query", "comment"):
            assert score["log_odds"] == before[score["thread_id"]]
        before[score["thread_id"]] = score["log_odds"]


def test_classes_count_alike_within_each_event():
    event, truth = (
        np.repeat([0, 1], 1000),
        np.repeat([True, False, True, False], [100, 900, 800, 200]),
    )
    totals = np.bincount(event * 2 + truth, balance(truth, event, np.ones(2000)))
    assert totals == pytest.approx([500] * 4, rel=0.03)


@pytest.mark.parametrize(
    ("events", "training", "message"),
    [
        (without("is_rumour", "veracity"), {}, "no thread is labelled"),
        (EVENTS.filter(~pl.col("is_rumour")), {}, "has 0 and 20"),
        (EVENTS.with_columns(veracity=pl.lit("maybe")), {}, "'t0' has the veracity 'maybe'"),
        (EVENTS.with_columns(is_rumour=pl.col("parent_id").is_null()), {}, "disagree on is_rumour"),
        (EVENTS, {"normalise_time": True}, "only evaluate"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(events, training, message):
    with pytest.raises(InputError, match=message):
        fitted(events, **training)


def test_a_damaged_model_is_refused_with_the_place(trained, tmp_path):
    document = trained.model_dump(mode="json")
    document["detector"]["heads"]["reply_text"]["packed"] = "AAAA"
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"detector\.heads\.reply_text: the packed weights"):
        RumourModel.load(tmp_path / "model.json")


def test_a_common_class_gets_no_verdict_without_evidence():
    number = pl.col("thread_id").str.slice(1).cast(int)
    unrelated = pl.when(number % 10 == 0).then(pl.lit("false")).otherwise(pl.lit("true"))
    events = frame(labelled_posts(200)).with_columns(veracity=pl.when("is_rumour").then(unrelated))
    said = outputs(UNSEEN, fitted(events, evidence=["stance"])[0])
    assert len(of_type("flag", said)) >= 10
    assert not of_type("veracity", said)
