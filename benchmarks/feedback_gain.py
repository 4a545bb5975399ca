"""What retraining on moderators' verdicts gains on PHEME. See docs/drift.md.

Each event in turn is new to the model. Simulated moderators, who answer with the data set's
labels, judge the first half of its threads. Every model is then tested on the second half.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.harness import DATA
from stream_hmm import RumourMonitor, load_config, read_events, train
from stream_hmm.cli.console import show_report
from stream_hmm.formats.labels import with_labels
from stream_hmm.rumours.measures import calibration_error, detection
from stream_hmm.runtime.dashboard.threads import Threads
from stream_hmm.runtime.feedback import Scorecard
from stream_hmm.runtime.feedback_store import Verdict
from stream_hmm.stream.report import Report, Table

CONFIG = load_config("rumours", settings={"emit": "all"})
SCHEMA = CONFIG.settings.event_schema()
BEFORE = "no verdicts"
RESAMPLES = 1000


def halves(posts):
    """What had been posted when half of the threads had started, and the later threads."""
    start = pl.col("created_at").min().over("thread_id")
    middle = posts.group_by("thread_id").agg(pl.min("created_at"))["created_at"].median()
    return posts.filter(pl.col("created_at") <= middle), posts.filter(start > middle)


def moderate(model, posts, audit):
    """The dashboard's scorecard once every flag, and perhaps the audit, has been judged."""
    monitor, threads = RumourMonitor(model), Threads(CONFIG)
    _, flag, _, _, closed = threads.handlers()
    for outputs in (monitor.process_frame(posts), *monitor.finish()):
        for output in outputs:
            {"rumour.flag": flag, "rumour.closed": closed}.get(output["type"], id)(output)
    scorecard, truth = Scorecard(), dict(posts.select("thread_id", "is_rumour").iter_rows())
    for (fingerprint, _, stratum), count in threads.census.items():
        scorecard.census[fingerprint, stratum] = (
            scorecard.census.get((fingerprint, stratum), 0) + count
        )
    for thread in [*threads.flagged.values(), *(threads.drawn.values() if audit else ())]:
        scorecard.update(Verdict(thread.id, truth[thread.id], None, thread.origin))
    return scorecard


def retrained(old, new, labels):
    with TemporaryDirectory() as folder:
        path = Path(folder, "labels.jsonl")
        path.write_text("\n".join(map(json.dumps, labels)))
        unlabelled = new.with_columns(is_rumour=pl.lit(None, pl.Boolean))
        posts = with_labels(pl.concat([old, unlabelled]).sort("created_at"), path, SCHEMA)
    return train(CONFIG, posts)[0]


def at_fifth_post(model, posts):
    monitor = RumourMonitor(model, CONFIG.rumours)
    scores = monitor.process_frame(posts).frame("rumour.score").filter(n=5)
    scores = scores.unique("thread_id", keep="first", maintain_order=True)
    truth = posts.select("thread_id", "event", "is_rumour").unique()
    flagged = pl.col("p_rumour") >= monitor.threshold
    return scores.select("thread_id", "p_rumour", flagged=flagged).join(truth, "thread_id")


def trials(posts):
    for event in sorted(posts["event"].unique()):
        old = posts.filter(pl.col("event") != event)
        first, second = halves(posts.filter(event=event).with_columns(stance=pl.lit(None, str)))
        model = train(CONFIG, old)[0]
        labels = {
            "flags only": list(moderate(model, first, audit=False).labels()),
            "flags and audit": list(moderate(model, first, audit=True).labels()),
            "every thread": first.select("thread_id", "is_rumour").unique().to_dicts(),
        }
        yield BEFORE, 0, at_fifth_post(model, second)
        for name, rows in labels.items():
            yield name, len(rows), at_fifth_post(retrained(old, first, rows), second)


def measures(tested, weights=None):
    truth, flagged, p_rumour = (tested[c].to_numpy() for c in ("is_rumour", "flagged", "p_rumour"))
    weights = np.ones(len(tested)) if weights is None else weights
    scores = detection(truth, flagged, p_rumour, weights)
    wanted = {name: scores[name] for name in ("precision", "recall", "f1", "auc")}
    return wanted | {"calibration_error": calibration_error(truth, p_rumour, weights)}


def gain_interval(after, before):
    """The central 95% of the gain in F1, over threads drawn with replacement."""
    size = len(before)
    draws = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLES)
    gains = [measures(after, w)["f1"] - measures(before, w)["f1"] for w in draws.astype(float)]
    return "{:+.3f} to {:+.3f}".format(*np.quantile(gains, [0.025, 0.975]))


def measure():
    posts = read_events(CONFIG, DATA / "rumours" / "pheme5.jsonl.gz", labels=True)
    results = list(trials(posts.with_columns(veracity=pl.lit(None, str))))
    tested = {
        name: pl.concat(scores for n, _, scores in results if n == name).sort("thread_id")
        for name, _, _ in results
    }
    pooled = [
        {"verdicts on": name, "verdicts": sum(count for n, count, _ in results if n == name)}
        | measures(scores)
        | {"gain in f1": gain_interval(scores, tested[BEFORE])}
        for name, scores in tested.items()
    ]
    always = tested[BEFORE].with_columns(flagged=True, p_rumour=1.0)
    pooled.append({"verdicts on": "(always a rumour)"} | measures(always))
    by_event = [
        {"event": event, "threads": len(part), "rumours": part["is_rumour"].sum()}
        | {name: measures(scores.filter(event=event))["f1"] for name, scores in tested.items()}
        for (event,), part in tested[BEFORE].sort("event").group_by("event", maintain_order=True)
    ]
    title = f"{len(always):,} threads of the second halves, at their fifth post"
    return Report({"pooled": Table(title, pooled), "events": Table("F1 by event", by_event)})


if __name__ == "__main__":
    show_report(measure())
