import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from stream_hmm.errors import InputError
from stream_hmm.rumours import measures
from stream_hmm.rumours.evaluation import evaluate
from stream_hmm.rumours.settings import RumourSettings
from stream_hmm.rumours.training import train
from tests.rumours.invented import frame, labelled_posts, of_type, outputs

POSTS = labelled_posts(48)
EVENTS = frame(POSTS)


def quick(**training):
    return RumourSettings(training={"states": 1, "iterations": 2, "veracity": "binary"} | training)


def test_measures_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth, weights = rng.random(200) < 0.3, rng.random(200)
    scores = np.round(truth + rng.normal(size=200), 1)
    said, weighted = scores > 0.5, {"sample_weight": weights}
    assert measures.detection(truth, said, scores, weights) == pytest.approx(
        {
            "precision": metrics.precision_score(truth, said, **weighted),
            "recall": metrics.recall_score(truth, said, **weighted),
            "f1": metrics.f1_score(truth, said, **weighted),
            "macro_f1": metrics.f1_score(truth, said, average="macro", **weighted),
            "auc": metrics.roc_auc_score(truth, scores, **weighted),
            "false_positive_rate": 1 - metrics.recall_score(~truth, ~said, **weighted),
        }
    )


def test_calibration_error_does_not_let_bins_cancel():
    truth, probabilities = np.array([True, False, True, False]), np.array([0.2, 0.2, 0.8, 0.8])
    assert measures.calibration_error(truth, probabilities, np.ones(4)) == pytest.approx(0.3)


def test_each_event_is_scored_as_by_a_monitor_that_never_saw_it():
    settings = quick(evidence=["source_author", "timing"])
    report = evaluate(EVENTS, settings).as_json()
    model = train(EVENTS.filter(pl.col("event") != "e1"), settings)[0]
    posts = [post for post in POSTS if post["event"] == "e1"]
    truth = {post["thread_id"]: post["is_rumour"] for post in posts}
    closed = of_type("closed", outputs(posts, model))
    labels = [truth[each["thread_id"]] for each in closed]
    (row,) = [r for r in report["by_event"] if (r["event"], r["posts"]) == ("e1", "all")]
    assert row["f1"] == pytest.approx(metrics.f1_score(labels, [c["flagged"] for c in closed]))
    assert row["auc"] == pytest.approx(
        metrics.roc_auc_score(labels, [c["p_rumour"] for c in closed])
    )
    assert report["detection"][-1]["f1"] == pytest.approx(2 / 3)
    assert "each event" in report["notes"][0]


def test_words_that_only_one_event_uses_do_not_carry_over():
    text = pl.format("{}{}", pl.col("event"), pl.col("is_rumour"))
    events = EVENTS.with_columns(text=text, stance=pl.lit(None, str), veracity=pl.lit(None, str))
    report = evaluate(events, quick(evidence=["source_text", "reply_text"])).as_json()
    assert [row["auc"] for row in report["by_event"] if row["posts"] == 5] == [0.5] * 3


def test_without_events_the_split_is_by_time_and_says_so():
    report = evaluate(EVENTS.drop("event"), quick(normalise_time=True)).as_json()
    assert "Split by time" in report["notes"][0]
    assert "Scored 15 threads" in report["notes"][1]
    assert report["detection"][0]["auc"] > 0.9
    assert {"verdicts", "veracity", "stance", "ablation", "by_length"} <= set(report)


def test_a_published_split_of_rumours_scores_stance_and_veracity():
    split = pl.when(pl.col("event") == "e0").then(pl.lit("test")).otherwise(pl.lit("train"))
    report = evaluate(EVENTS.filter("is_rumour").with_columns(split=split), quick()).as_json()
    assert set(report) == {"veracity", "veracity_by_event", "stance", "notes"}
    assert (report["veracity"][0]["threads"], report["stance"][0]["accuracy"]) == (8, 1)


@pytest.mark.parametrize(
    ("training", "message"),
    [({"hold_out": "split"}, "nothing to hold out"), ({"shortest_thread": 99}, "has 99 posts")],
)
def test_an_impossible_protocol_is_refused(training, message):
    with pytest.raises(InputError, match=message):
        evaluate(EVENTS, quick(**training))
